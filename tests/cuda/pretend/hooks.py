"""The card's compiled part. Autograd refuses a device that has no guard, or that is not the build's accelerator."""

import ctypes
import hashlib
import shutil
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from rpmgen.files import replacing

KNOWN_TORCH_VERSIONS = ("2.13", "2.14")
SOURCE = """
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
namespace at {
struct CUDAHooks : CUDAHooksInterface {
  CUDAHooks(CUDAHooksArgs) {}
  bool isBuilt() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
};
struct Guard : c10::impl::NoOpDeviceGuardImpl<kCUDA> {
  Device getDevice() const override { return Device(kCUDA, 0); }
  Stream getStream(Device) const noexcept override { return Stream(Stream::DEFAULT, getDevice()); }
};
C10_REGISTER_CLASS_WITH_PRIORITY(CUDAHooksRegistry, CUDAHooks, c10::REGISTRY_PREFERRED, CUDAHooks);
extern "C" void lend_guard() { static c10::impl::DeviceGuardImplRegistrar once(kCUDA, new Guard); }
}"""


def why_unavailable():
    """The reason to skip, or None."""
    release = ".".join(version("torch").split(".")[:2])
    if release not in KNOWN_TORCH_VERSIONS:
        return f"the pretend card knows torch {' and '.join(KNOWN_TORCH_VERSIONS)}, not {release}"
    if sys.platform != "linux" or not shutil.which("g++"):
        return "the pretend card needs Linux and g++"
    return None


def load():
    """The library, compiled on first use and then kept in the user's cache."""
    assert "torch" not in sys.modules, "torch looks for its CUDA hooks once, when it is imported"
    torch_folder = Path(find_spec("torch").origin).resolve().parent
    key = hashlib.sha256(f"{SOURCE} {version('torch')} {torch_folder}".encode()).hexdigest()
    library = user_cache_path("rpmgen-tests") / f"pretend-cuda-{key[:16]}.so"
    if not library.exists():
        with replacing(library) as temporary:
            _compile(torch_folder, temporary)
    return ctypes.CDLL(str(library))


def _compile(torch_folder, library):
    compiling = ["-std=c++20", "-shared", "-fPIC", f"-I{torch_folder}/include", "-x", "c++", "-"]
    linking = [f"-L{torch_folder}/lib", f"-Wl,-rpath,{torch_folder}/lib", "-ltorch_cpu", "-lc10"]
    subprocess.run(["g++", *compiling, *linking, "-o", library], input=SOURCE.encode(), check=True)
