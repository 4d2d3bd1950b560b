"""A Kedro node that knows what its job needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import kedro.pipeline
from kedro.pipeline.node import Node

from .. import _checks as check
from .._launch import Settings
from ..slurm import Configuration, Resources


class SLURMNode(Node):
    """A node with its job's resources and configuration, as `node` makes it."""

    resources: Resources | None
    configuration: Configuration | None

    @classmethod
    def _of(
        cls, plain: Node, resources: Resources | None, configuration: Configuration | None
    ) -> SLURMNode:
        made = cls.__new__(cls)
        vars(made).update(vars(plain), resources=resources, configuration=configuration)
        return made

    def _copy(self, **overwrite_params: Any) -> SLURMNode:
        """Kedro copies a node to tag it or to put it in a namespace, and makes a plain one."""
        return self._of(super()._copy(**overwrite_params), self.resources, self.configuration)


def node(
    func: Callable[..., Any],
    inputs: str | list[str] | dict[str, str] | None,
    outputs: str | list[str] | dict[str, str] | None,
    *,
    resources: Resources | None = None,
    configuration: Configuration | None = None,
    **kedro_arguments: Any,
) -> Node:
    """Kedro's `node`, with what its job needs. What is not said is 4 CPUs, 10G and an hour."""
    if resources is not None:
        check.instance("resources", resources, Resources)
    if configuration is not None:
        check.instance("configuration", configuration, Configuration)
    plain = kedro.pipeline.node(func, inputs, outputs, **kedro_arguments)
    return SLURMNode._of(plain, resources, configuration)


def settings_of(node: Node) -> Settings:
    parts = (node.resources, node.configuration) if isinstance(node, SLURMNode) else ()
    return {key: value for part in parts if part for key, value in part._settings().items()}
