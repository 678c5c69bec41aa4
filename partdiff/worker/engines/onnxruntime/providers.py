"""Creates a session with one execution provider, whether that is built in or a plugin."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from dataclasses import dataclass, field
from typing import Any, Dict, List, Mapping

import onnxruntime

from partdiff.engines.onnxruntime.backends import OPTIMIZATION
from partdiff.errors import PartdiffError, did_you_mean

HOST = "CPUExecutionProvider"
QNN = "QNNExecutionProvider"
_LEVELS = {
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
}


@dataclass
class Provider:
    name: str = HOST
    options: Dict[str, str] = field(default_factory=dict)
    entries: Dict[str, str] = field(default_factory=dict)
    """For the session's configuration."""
    optimization: str = "all"

    @property
    def short_name(self) -> str:
        return _short(self.name)

    @property
    def is_emulated(self) -> bool:
        """Without a Hexagon, Qualcomm's library runs its own emulator."""
        kinds = {each.device.type for each in _plugin_devices(self.name)}
        return self.name == QNN and onnxruntime.OrtHardwareDeviceType.NPU not in kinds

    def session_options(self) -> onnxruntime.SessionOptions:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = _LEVELS[self.optimization]
        options.log_severity_level = 4
        for key, value in self.entries.items():
            options.add_session_config_entry(key, value)
        return options

    def session(self, path: str, options: onnxruntime.SessionOptions) -> Any:
        """Raises if the provider fails, where onnxruntime would go on with the host alone."""
        if devices := self._devices():
            options.add_provider_for_devices(devices, self.options)
            return onnxruntime.InferenceSession(path, options, enable_fallback=0)
        wanted = [(self.name, self.options)]
        session = onnxruntime.InferenceSession(path, options, wanted, enable_fallback=0)
        if self.name not in session.get_providers():
            raise RuntimeError(f"{self.name} did not start, with the options {self.options}")
        return session

    def _devices(self) -> List[Any]:
        devices = _plugin_devices(self.name)
        kind = self.options.get("device_type", "")
        return [each for each in devices if kind.startswith(each.device.type.name)] or devices[:1]


def provider_for(backend: str, given: Mapping[str, Any]) -> Provider:
    """An option with a dot in its name is one of the session's, and any other the provider's."""
    if not backend:
        return Provider()
    text = {key: str(int(each) if isinstance(each, bool) else each) for key, each in given.items()}
    optimization = str(OPTIMIZATION.parse(text.pop(OPTIMIZATION.name, OPTIMIZATION.default)))
    provider = Provider(full_name(backend), optimization=optimization)
    for key, value in text.items():
        (provider.entries if "." in key else provider.options)[key] = value
    plugin = sys.modules.get("onnxruntime_qnn")
    if provider.name == QNN and plugin and "backend_type" not in provider.options:
        provider.options.setdefault("backend_path", plugin.get_qnn_htp_path())
    return provider


def full_name(backend: str) -> str:
    """Such as "QNNExecutionProvider" for "qnn". Its plugin is loaded, if it has one."""
    wanted = _short(backend)
    _load_plugin(wanted)
    names = [*onnxruntime.get_available_providers()]
    names += [each.ep_name for each in onnxruntime.get_ep_devices()]
    known = {_short(name): name for name in names}
    if wanted not in known:
        raise PartdiffError(
            f"{sys.executable}: this Python has no provider '{backend}', or none that finds a "
            f"device here. {did_you_mean(wanted, known)}"
        )
    return known[wanted]


def _short(name: str) -> str:
    return name.lower().replace("executionprovider", "")


_PLUGINS: List[str] = []


@functools.lru_cache(maxsize=None)
def _load_plugin(short_name: str) -> None:
    for package in (f"onnxruntime_{short_name}", f"onnxruntime_ep_{short_name}"):
        if package.isidentifier() and importlib.util.find_spec(package):
            plugin = importlib.import_module(package)
            # A plugin may call its provider by the name that it is registered under.
            name = plugin.get_ep_name()
            onnxruntime.register_execution_provider_library(name, plugin.get_library_path())
            _PLUGINS.append(name)
            return


def _plugin_devices(name: str) -> List[Any]:
    """Empty for a provider that is built in."""
    is_built_in = name in onnxruntime.get_available_providers() and name not in _PLUGINS
    return [] if is_built_in else [d for d in onnxruntime.get_ep_devices() if d.ep_name == name]
