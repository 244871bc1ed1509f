"""Reading what earlier formats stored. No other module knows how they differ from today's.

Format 1 is commit f5d4d86, and format 2 is commit d9d1ac7.
"""

import contextlib
import json
import typing
from pathlib import Path
from typing import Any

from testbed import fields, papers, protocols
from testbed.config import RunConfig
from testbed.runs import archive, lineage, probe
from testbed.support import provenance
from testbed.support.messages import say

if typing.TYPE_CHECKING:
    from testbed.agents import GraphAgent


_UNREADABLE = (OSError, ValueError, LookupError, TypeError, RecursionError)
_LAST_FORMAT_WITH_DEFAULT = {
    ("action_set", "ale"): 1,
    ("observations", "raw"): 1,
    ("noise_scale", 0.1): 1,
    ("priority_loss", "cross-entropy"): 2,
}


def upgrade_settings(record: dict[str, Any], paper: papers.Paper) -> None:
    """Adds to a stored config the settings that came later, with the values that then held.

    A default that has changed takes today's value where it makes no difference to the run, which
    can then be pooled with new ones.
    """
    values = record["config"]
    if record["format_version"] < 3 and paper.name == "rainbow":
        preset = paper.presets.get(values["preset"])
        if preset and not (values["prioritized"] and values["distributional"]):
            values["priority_loss"] = vars(preset)["priority_loss"]
    if record["format_version"] > 1:
        return
    protocol = values["protocol"]
    usual = paper.presets.get(values["preset"], paper.config_class(preset="")).protocol
    if usual.name != protocol["name"]:
        usual = protocols.PROTOCOLS[protocol["name"]]
    protocol["action_set"] = "ale" if values["game"] == "pong" else usual.action_set
    protocol["observations"] = "raw" if values["env"] else usual.observations


def upgrade_checkpoint(checkpoint: archive.Tree, agent: "GraphAgent", config: RunConfig) -> None:
    """Gives a checkpoint of format 1 its counts of rows, and a probe of its best weights."""
    run = checkpoint["run"]
    best = run.get("best")
    least_rows = {"episodes": len(run.get("recent_scores", ())), "evaluations": bool(best)}
    run.setdefault("rows", least_rows)
    if best and "probe" not in best:
        agent.load_weights(best["agent"])
        best["probe"] = probe.take(agent, config)


def first_format_version(record: dict[str, Any]) -> int:
    """Returns the format in which a run began, given the contents of its config.json."""
    return int(record.get("first_format_version", record["format_version"]))


def with_former_defaults(config: RunConfig, stored: RunConfig, record: dict[str, Any]) -> RunConfig:
    """Returns what the command behind `config` meant when it began the stored run, and says so."""
    preset = papers.of(config).presets.get(config.preset)
    if preset is None or stored.package != config.package:
        return config
    given, kept = fields.differences(preset, config), {}
    for name, (old, _) in fields.differences(stored, config).items():
        last_format = _LAST_FORMAT_WITH_DEFAULT.get((name, old), 0)
        if name not in given and first_format_version(record) <= last_format:
            say(f"{config.run_dir} keeps {fields.flag(name)} {old}, the default when it began.")
            kept[name] = old
    return fields.replace(config, **kept)


def has_begun_raw(config: RunConfig) -> bool:
    """Returns whether the config's folder holds a run of its preset with raw observations.

    Format 1 had no others, and they may have chosen another preset for the same --env.
    """
    with contextlib.suppress(*_UNREADABLE):
        stored = _read_record(config)["config"]
        observations = {"observations": "raw", **stored["protocol"]}["observations"]
        return (stored["preset"], observations) == (config.preset, "raw")
    return False


def has_begun_before_format_3(config: RunConfig) -> bool:
    """Returns whether the config's folder holds a run from before the preset `minatar` existed."""
    with contextlib.suppress(*_UNREADABLE):
        return first_format_version(_read_record(config)) < 3
    return False


def add_fingerprints(record: dict[str, Any], config: RunConfig) -> None:
    """Gives the config.json of format 1 or 2 the fingerprints of its code, as far as it tells.

    Format 2 has one hash of the package's bytes. For our own packages that cannot tell an edit from
    an upgrade, so they count as unedited. Nothing is known of an environment, so it counts as
    today's.
    """
    if record["format_version"] > 2 or "fingerprints" in record:
        return
    code: dict[str, lineage.Code] = {"paper": {}, "env": lineage.present_env_code(config)}
    if config.package not in papers.OURS:
        then = record["code"]["sha256"]
        is_unchanged = then == provenance.code(papers.of(config).folder)["sha256"]
        code = lineage.present_code(config) if is_unchanged else code
        code["paper"] = code["paper"] or {f"{config.package}/": then}
    record["fingerprints"] = code


def _read_record(config: RunConfig) -> Any:
    """Returns the unchecked contents of config.json in the config's folder."""
    return json.loads(Path(str(config.run_dir), "config.json").read_bytes())
