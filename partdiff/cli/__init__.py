"""The command line. Each command imports what it needs when it runs, so --help is instant."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
import traceback
from typing import NoReturn

import click

from partdiff.cli import cache, check, doctor, fix, models, reduce, reference, verify
from partdiff.errors import PartdiffError
from partdiff.files import working_folder
from partdiff.version import __version__

TROUBLE = 2


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="partdiff", message="%(prog)s %(version)s")
def partdiff() -> None:
    """Explain why TVM partitions two exports of one model differently, and prove a fix.

    Start with `partdiff demo`.
    """


for _command in (
    models.diff,
    models.show,
    fix.fix,
    verify.verify,
    models.snapshot,
    reduce.reduce,
    check.check,
    models.demo,
    reference.explain,
    reference.backends,
    doctor.doctor,
    cache.cache,
):
    partdiff.add_command(_command)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Graphs are many objects that live to the end. Searching them for garbage, during the run and
    # again at exit, would cost up to a quarter of a cached run.
    gc.set_threshold(100_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Exit status 1 means a difference, so no error may be allowed to end in it."""
    try:
        with partdiff.make_context("partdiff", arguments) as context:
            partdiff.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        return _say(shown.getvalue().rstrip())
    except (KeyboardInterrupt, click.Abort):
        click.echo("interrupted", err=True)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except PartdiffError as error:
        return _complain(str(error))
    except OSError as error:
        return _complain(f"{error.filename or 'partdiff'}: {error.strerror}. Fix that and retry.")
    except Exception:
        return _complain(f"{traceback.format_exc()}This is a bug in partdiff. Please report it.")
    return 0


def _complain(message: str) -> int:
    try:
        working_folder()
    except PartdiffError as error:  # whatever else went wrong follows from that
        message = str(error)
    return _say(f"error: {message}")


def _say(text: str) -> int:
    from partdiff.report.escaping import printable

    click.echo(printable(text, keep="\n"), err=True)
    return TROUBLE
