"""The suites that come with algorace."""
