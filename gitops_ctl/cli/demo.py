"""`gitops-ctl demo`."""

import signal

import click


@click.command()
@click.option("--ui", is_flag=True, help="Then keep the cluster and a daemon running, and open the web view.")
def demo(ui: bool) -> None:
    """Show the whole story on a temporary sandbox.

    Runs these commands and kubectl on a copy of the example specs, and checks the result of each step. It
    touches no cluster of yours, and leaves nothing behind. Exits 1 if a step goes wrong.
    """
    from gitops_ctl.demo.runner import StepFailed, open_demo
    from gitops_ctl.demo.steps import run_steps
    from gitops_ctl.demo.web_view import show_web_view

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    try:
        with open_demo() as running:
            run_steps(running)
            if ui:
                show_web_view(running)
    except StepFailed as failure:
        raise click.ClickException(str(failure)) from None
