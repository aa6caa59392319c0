"""`gitops-ctl demo`."""

import signal

import click


@click.command()
def demo() -> None:
    """Show the whole story on a temporary sandbox.

    Runs these commands and kubectl on a copy of the example specs, and checks the result of each step. It
    touches no cluster of yours, and leaves nothing behind. Exits 1 if a step goes wrong.
    """
    from gitops_ctl.demo.runner import StepFailed, open_demo
    from gitops_ctl.demo.steps import run_steps

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    try:
        with open_demo() as running:
            run_steps(running)
    except StepFailed as failure:
        raise click.ClickException(str(failure)) from None
