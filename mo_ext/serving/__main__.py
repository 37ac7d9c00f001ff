"""The `mo-serve` command."""

from mo_ext.cli.commands import run_command


def main() -> None:
    run_command("mo-serve", "mo_ext.serving.server:serve", extra="serve")


if __name__ == "__main__":
    main()
