"""What a rule is, and how it changes a site's settings."""

from collections.abc import Callable
from dataclasses import dataclass

from layout import Partition, Release, Settings, Site, words

Apply = Callable[[Site], str]


@dataclass(frozen=True)
class Rule:
    """One thing that an administrator may set up."""

    apply: Apply
    topic: str
    # Its share of the sites, were no other rule of its topic to compete.
    chance: float
    since: Release


def rule(topic: str = "", chance: float = 0.12, since: Release = (0, 0)) -> Callable[[Apply], Rule]:
    """Makes a rule of a function. With no topic, it competes with no other."""
    return lambda apply: Rule(apply, topic or apply.__name__, chance, since)


def change(name: str, settings: Settings, /, **changes: object) -> str:
    """Adds the changes to the settings of what is named. Lists of resources are merged."""
    for key, value in changes.items():
        if "TRES" in key and key in settings:
            kind = str(value).split("=")[0]
            kept = [each for each in settings[key].split(",") if each.split("=")[0] != kind]
            value = ",".join([*kept, str(value)])
        if key == "Flags" and key in settings:
            value = f"{settings[key]},{value}"
        settings[key] = value
    return " ".join([name, *words(changes)]).strip()


def change_partition(partition: Partition, **changes: object) -> str:
    return change(partition.name, partition.settings, **changes)
