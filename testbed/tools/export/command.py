"""The command's flags. What does the work is imported once they have been read."""

from pathlib import Path
from typing import Literal

from testbed import trained
from testbed.support.errors import UserError
from testbed.support.messages import say
from testbed.tools import flags


def export(
    run: flags.StoredRunPath,
    out: Path,
    /,
    format: Literal["zip", "saved-model", "run"] = "zip",
    weights: flags.WhichWeights = None,
    kernels: flags.Kernels = None,
    env: flags.Env = None,
    paper: flags.Papers = (),
    force: flags.Force = False,
) -> None:
    """Write a run's agent to a file, or all that the run needs in order to go on.

    Args:
        out: The .zip file to write, or the SavedModel's new folder.
        format: zip is for evaluate, watch and --init-from. saved-model has only stock ops, and
            plain TensorFlow loads it without this package. run is for resume too: it adds the
            logs and the last checkpoint, with actions in place of the replay memory's frames.
    """
    from testbed.runs import archive, config_json, outputs, probe, run_file, stored
    from testbed.runs.folder import RunFolder, existing

    is_zip, folder = format != "saved-model", RunFolder(existing(run))
    if format == "run" and not folder.checkpoints():
        raise UserError(
            f"--format run needs a run's folder with a checkpoints/step-*.zip, and {run} has none. "
            "To export only the weights, drop it."
        )
    if is_zip:
        outputs.check(out, [trained.locate(run)], force)
    else:
        outputs.check_new_folder(out)
    kernels = kernels if is_zip else "stock"
    found = stored.load(run, weights=weights, kernels=kernels, env=env, paper=paper)
    tree = {name: getattr(found, name) for name in ("weights", "frames", "trained_frames", "probe")}
    tree |= {"config": config_json.encode(found.config), "agent": found.variables}
    if format == "run":
        whole, frames = run_file.with_whole_run(tree, folder, found.config)
        with outputs.writing(out) as file:
            archive.pack(file, whole)
        say(f"Wrote {out}, which holds the run at {frames:,} frames.")
        return
    with found.opened() as agent:
        if is_zip:
            tree["agent"] = agent.weights()
            with outputs.writing(out) as file:
                archive.pack(file, tree | {"probe": found.probe or probe.take(agent, found.config)})
        else:
            from testbed.tools.export import saved_model

            saved_model.write(agent, out)
    say(f"Wrote {out}")
