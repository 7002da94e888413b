"""Usage: python -m algorace_worker VERSION SERVICE SOCKET_FD DEADLINE_FD SCRATCH_DIRECTORY."""

from algorace_worker.server import main

main()
