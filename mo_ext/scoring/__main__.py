"""The `mo-score` command."""

from mo_ext.cli.commands import run_command


def main() -> None:
    run_command("mo-score", "mo_ext.scoring.command:score", extra="score")


if __name__ == "__main__":
    main()
