"""Race LDA in sktopic, tomotopy, topica, MALLET, scikit-learn and gensim on one corpus."""

import argparse
from pathlib import Path

import scoring
import tools
from documents import Documents
from measuring import megabytes, print_header, print_machine, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds counts.npz")
    parser.add_argument("--topics", type=int, default=100)
    parser.add_argument("--sweeps", type=int, default=200, help="of the Gibbs samplers")
    parser.add_argument("--passes", type=int, default=10, help="of scikit-learn and gensim")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--tools", nargs="+", choices=tools.TOOLS, default=tools.installed())
    arguments = parser.parse_args()

    train, test = Documents.load(arguments.folder).split()
    print_machine(tools.PACKAGES)
    print_header(
        f"{arguments.folder.name}: {train.n_tokens:,} tokens, K = {arguments.topics}, "
        f"threads: {arguments.threads}",
        *("tool", "sweeps or passes", "seconds", "million tokens/s", "peak MB"),
        *("perplexity", "NPMI"),
    )
    for tool in arguments.tools:
        sweeps = arguments.passes if tool in tools.VARIATIONAL else arguments.sweeps
        fit = tools.fit(tool, train, tools.Job(arguments.topics, sweeps, arguments.threads))
        print_row(
            tool,
            sweeps,
            f"{fit.seconds:.2f}",
            f"{train.n_tokens * sweeps / fit.seconds / 1e6:.1f}",
            megabytes(fit.meter.peak_bytes),
            f"{fit.perplexity(test):.0f}",
            f"{scoring.npmi(fit.topics, train.counts):.3f}",
        )


if __name__ == "__main__":
    main()
