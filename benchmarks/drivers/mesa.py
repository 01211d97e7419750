"""Mesa's hardware drivers, each on a no-op device: it compiles and submits, and nothing executes.

The drivers and devices are unpacked into a cache directory. Nothing is installed.
"""

import math
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

#: The values of SHADERLEARN_STAGE.
STAGES = "compute", "fragment"


@dataclass(frozen=True)
class Driver:
    #: The kernel driver that the no-op device imitates.
    kernel: str
    #: The environment variable that picks the chip, and its value.
    chip: tuple[str, str]
    #: Part of GL_RENDERER, to verify that Mesa has not fallen back on software.
    renderer: str
    #: Finds the spills in the compiler's report on a shader.
    spills: str
    spill_unit: str
    max_spills: float = 0
    stages: tuple[str, ...] = STAGES

    def create_environment(self, stage: str) -> dict[str, str]:
        directory = fetch_libraries()
        return os.environ | {
            "SHADERLEARN_STAGE": stage,
            self.chip[0]: self.chip[1],
            "LD_LIBRARY_PATH": str(directory),
            "LD_PRELOAD": str(directory / f"lib{self.kernel}_noop_drm_shim.so"),
            "MESA_SHADER_CACHE_DISABLE": "true",
            "GALLIUM_THREAD": "0",  # so that a draw has finished compiling when it returns
        }


def _nouveau(chip: str) -> Driver:
    return Driver(
        "nouveau", ("NOUVEAU_CHIPSET", chip), f"NV{chip.upper()}", r"local: (\d+)", "bytes"
    )


DRIVERS = {
    "intel:tgl": Driver(
        "intel", ("INTEL_STUB_GPU_PLATFORM", "tgl"), "TGL", r"(\d+):\d+ spills:fills", "stores", 32
    ),
    "amd:navi21": Driver(
        "amdgpu", ("AMDGPU_GPU_ID", "navi21"), "navi21", r"Spilled VGPRs: (\d+)", "registers"
    ),
    "nv:162": _nouveau("162"),
    # An OpenGL 3.3 card, whose compiler even puts small arrays in memory. It must only compile.
    "nv:a3": replace(_nouveau("a3"), max_spills=math.inf, stages=("fragment",)),
}

_SUITE = "bookworm"
_BACKPORTS = (
    *("mesa-libgallium", "mesa-drm-shim", "libegl-mesa0", "libgbm1"),
    *("libdrm2", "libdrm-amdgpu1", "libdrm-intel1", "libdrm-dev"),
)

# Debian ships no Intel device, so it is compiled from these parts of Mesa's src/.
_INTEL_SOURCES = {
    "intel/tools": "intel_noop_drm_shim",
    "intel/dev": "intel_device_info",
    "drm-shim": "drm_shim device",
    "c11/impl": "time threads_posix",
    "util": "anon_file futex hash_table log os_file os_misc ralloc set simple_mtx u_call_once "
    "u_debug u_process vma",
}
_INTEL_INCLUDES = ".", "../include", "intel", "mesa", "gallium/auxiliary", "gallium/include"
# What Mesa's own build would find out about Linux, glibc and GCC.
_INTEL_DEFINES = """
    NDEBUG _GNU_SOURCE MAJOR_IN_SYSMACROS USE_GCC_ATOMIC_BUILTINS
    HAVE_ENDIAN_H HAVE_LINUX_FUTEX_H HAVE_MEMFD_CREATE HAVE_PTHREAD
    HAVE_STRUCT_TIMESPEC HAVE_TIMESPEC_GET HAVE_FUNC_ATTRIBUTE_ALIAS HAVE_FUNC_ATTRIBUTE_VISIBILITY
    HAVE___BUILTIN_EXPECT HAVE___BUILTIN_FFS HAVE___BUILTIN_FFSLL HAVE___BUILTIN_POPCOUNT
"""


def fetch_libraries() -> Path:
    """The directory of the drivers and devices, which the first call fetches."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = cache / "shaderlearn" / f"mesa-{_SUITE}-backports"
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        print(f"Fetching Mesa's drivers into {directory}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            _download_packages(Path(scratch))
            library_directory = _build_libraries(Path(scratch))
            if not directory.exists():  # another run may have finished first
                library_directory.rename(directory)
    return directory


def _run_command(directory: Path, *command: object) -> str:
    arguments = [str(argument) for argument in command]
    if not shutil.which(arguments[0]):
        sys.exit(
            f"{arguments[0]} is missing. This needs Debian 12 on x86-64, with gcc and libc6-dev."
        )
    process = subprocess.run(arguments, cwd=directory, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{process.stderr}")
    return process.stdout


def _download_packages(directory: Path) -> None:
    """From the machine's own mirror, with package lists that are private to `directory`."""
    listing = "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"
    sources = [line.split() for line in _run_command(directory, "apt-get", *listing).splitlines()]
    mirror = next((source[1] for source in sources if source[0] == _SUITE), None)
    if mirror is None:
        sys.exit(f"apt has no source for {_SUITE}. This needs Debian 12 on x86-64.")
    (directory / "mesa.list").write_text(
        f"deb {mirror} {_SUITE}-backports main\ndeb-src {mirror} {_SUITE} main\n"
    )
    (directory / "lists/partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": directory / "mesa.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": directory / "lists",
        "Dir::Cache": directory,
        "APT::Sandbox::User": "root",  # apt's own user may not write here
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
    }
    apt = "apt-get", *(f"--option={name}={value}" for name, value in settings.items())
    _run_command(directory, *apt, "update", "--error-on=any")
    _run_command(
        directory, *apt, "download", *(f"{name}/{_SUITE}-backports" for name in _BACKPORTS)
    )
    _run_command(directory, *apt, "source", "--download-only", "mesa")


def _build_libraries(directory: Path) -> Path:
    for package in directory.glob("*.deb"):
        _run_command(directory, "dpkg-deb", "--extract", package, ".")
    [archive] = directory.glob("mesa_*.orig.tar.?z")
    _run_command(
        directory,
        "tar",
        "-xf",
        archive,
        "--strip-components=1",
        "--wildcards",
        "*/src",
        "*/include",
    )

    library_directory, headers = directory / "usr/lib/x86_64-linux-gnu", directory / "usr/include"
    _run_command(
        directory / "src",
        *("gcc", "-shared", "-fPIC", "-O1", "-w", "-fvisibility=hidden"),
        *("-ffunction-sections", "-Wl,--gc-sections"),  # unused code calls into the rest of Mesa
        *(f"-D{name}" for name in _INTEL_DEFINES.split()),
        *(f"-I{path}" for path in (*_INTEL_INCLUDES, headers, headers / "libdrm")),
        *(f"{path}/{name}.c" for path, names in _INTEL_SOURCES.items() for name in names.split()),
        *("-lm", "-o", library_directory / "libintel_noop_drm_shim.so"),
    )
    return library_directory
