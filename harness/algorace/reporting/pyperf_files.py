"""Each backend's timings as a file that pyperf's own commands read."""

import io
from collections import defaultdict

import pyperf

from algorace.digests import file_stem
from algorace.reporting.run import Run


def format_pyperf_files(run: Run) -> dict[str, str]:
    """Only `ok` rows go in, since `compare_to` would rank a wrong backend like any other."""
    benchmarks = defaultdict(list)
    for results in run.case_results:
        for label in results.ok_labels if results.case.phases else ():
            process_metadata = next(
                r.metadata[label] for r in results.rounds if label in r.metadata
            )
            for phase in results.case.phases:
                metadata = {
                    **process_metadata,
                    "name": f"{results.case.title} {phase}",
                    "unit": "second",
                }
                runs = [
                    pyperf.Run(
                        sample.values,
                        metadata={**metadata, "loops": sample.loops},
                        collect_metadata=False,
                    )
                    for sample in results.get_samples(label, phase).values()
                ]
                benchmarks[label].append(pyperf.Benchmark(runs))
    files = {}
    for label, label_benchmarks in benchmarks.items():
        text = io.StringIO()
        pyperf.BenchmarkSuite(label_benchmarks).dump(text)
        files[f"{file_stem(label)}.json"] = text.getvalue()
    return files
