"""The rules that a site may have. Each changes the site, aims requests at its edge, and returns
its figures in a few words. A site has at most one rule of each topic.
"""

from layout import Release, Site

from . import (
    accounts,
    budgets,
    filters,
    nodes,
    partitions,
    preemption,
    privacy,
    qos,
    reservations,
    waiting,
)
from .rule import Rule

# Rules are drawn and applied in this order, and within a module in the order of their definitions.
# Any change to that order gives every seed another site.
MODULES = [
    nodes,
    partitions,
    accounts,
    qos,
    budgets,
    reservations,
    waiting,
    preemption,
    filters,
    privacy,
]
RULES = [each for module in MODULES for each in vars(module).values() if isinstance(each, Rule)]


def site_of(seed: int, release: Release) -> Site:
    site = Site(seed, release)
    drawn = [each for each in RULES if site.dice.random() < each.chance]
    site.dice.shuffle(drawn)
    # Two more come by turns, so that a run of half as many sites as there are rules has them all.
    drawn += [RULES[turn % len(RULES)] for turn in (seed, seed + len(RULES) // 2)]
    by_topic = {each.topic: each for each in drawn if each.since <= release}
    for each in RULES:
        if each in by_topic.values():
            site.rules.append(f"{each.apply.__name__}({each.apply(site)})")
    return site
