"""The frameworks' checks and variables, which stackpin sends from its frameworks.toml.

That file explains each field. Nothing here imports a framework.
"""

from __future__ import annotations

from dataclasses import dataclass

from stackpin_smoke.protocol import Message


@dataclass(frozen=True)
class Check:
    name: str
    function: str
    """module:function in this package. It returns an Outcome, or raises."""
    packages: list[str]
    needs: list[str]
    environment: dict[str, str]
    computes: bool
    needs_gpu: bool


@dataclass(frozen=True)
class Framework:
    name: str
    environment: dict[str, dict[str, str]]
    check_environment: dict[str, str]
    checks: list[Check]

    @staticmethod
    def parse(fields: Message) -> Framework:
        fields = {**fields, "checks": [Check(**check) for check in fields["checks"]]}
        return Framework(**fields)


def hardware_environment(hardware: str, frameworks: list[Framework]) -> dict[str, str]:
    """For every process of a run, the user's own commands included."""
    environment = {"STACKPIN_HARDWARE": hardware}
    if hardware == "cpu":
        environment.update(CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
    for framework in frameworks:
        environment.update(framework.environment.get(hardware, {}))
    return environment


def check_environment(frameworks: list[Framework]) -> dict[str, str]:
    """Undoes settings of the image or the shell that would change what our own checks measure."""
    # At 1, cuBLAS rounds float32 to TF32 whatever the framework asks for.
    environment = {"NVIDIA_TF32_OVERRIDE": "0"}
    for framework in frameworks:
        environment.update(framework.check_environment)
    return environment
