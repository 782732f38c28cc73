#!/usr/bin/env python3
"""Pack what bench/gpu.py needs into one file of under 60 MiB, for a GPU's machine that has no network.

    bench/gpu_pack.py relix-gpu.tar.xz
    tar xf relix-gpu.tar.xz && relix-gpu/bench/gpu.py      there

The file holds this build with its libraries and Open MPI, the tests, the data from RELIX_DATA, and the small encoder
rounded to bf16. The other machine brings the driver, a C library as new as this one's, and PyTorch, whose cuBLAS
and NCCL serve if there is no toolkit.
"""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKED = ROOT / "packed"  # exists only in an unpacked file
BUILD = Path(os.environ.get("RELIX_BUILD", ROOT / "build")).resolve()
DATA = PACKED / "data" if PACKED.exists() else Path(os.environ.get("RELIX_DATA", ROOT.parent / "shared" / "data"))
ENCODER = str(PACKED / "encoder") if PACKED.exists() else "all-MiniLM-L6-v2"
SEMEVAL = {"train": "semeval/train.json.xz", "test": "semeval/test.json.xz"}
GIDS = {"train": "gids/test.tsv.xz", "test": "gids/dev.tsv.xz"}
UNIT_TESTS = ["test_kernels", "test_crf", "test_networks"]
MOST_BYTES = 60 << 20

LEFT_TO_THE_HOST = re.compile(r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|cublas|cublasLt|nccl)\.so|ld-linux")
# Open MPI's components for other hosts, networks and file systems, which have large libraries of their own.
UNUSED_COMPONENTS = re.compile(r"mca_(mtl|osc|io|fs|fbtl|fcoll|sharedfp|vprotocol)_|ucx|uct|ofi|openib|psm|usnic|munge")


def packed_settings() -> dict[str, str]:
    """The environment in which an unpacked file uses its own libraries and Open MPI; nothing elsewhere."""
    if not PACKED.exists():
        return {}
    wheels = importlib.util.find_spec("nvidia")
    homes = (wheels and wheels.submodule_search_locations) or []
    libraries = [PACKED / "lib", BUILD, *(folder for home in homes for folder in Path(home).glob("*/lib"))]
    return {
        "LD_LIBRARY_PATH": ":".join(filter(None, [*map(str, libraries), os.environ.get("LD_LIBRARY_PATH")])),
        "PATH": f"{PACKED / 'bin'}:{os.environ['PATH']}",
        "OMPI_MCA_mca_base_component_path": str(PACKED / "openmpi"),
        "PMIX_MCA_mca_base_component_path": str(PACKED / "pmix"),
        "OMPI_MCA_plm_rsh_agent": "false",
        "OPAL_PKGDATADIR": str(PACKED / "help"),
        "OPAL_BINDIR": str(PACKED / "bin"),
    }


def copy(files: Iterable[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if file.is_dir():
            shutil.copytree(file, folder / file.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(file, folder)


def libraries_of(files: Iterable[Path]) -> set[Path]:
    listed = subprocess.run(["ldd", *files], capture_output=True, text=True, check=False).stdout
    return {Path(path) for path in re.findall(r"=> (/\S+)", listed) if not LEFT_TO_THE_HOST.match(Path(path).name)}


def copy_open_mpi(packed: Path) -> None:
    about = subprocess.check_output(["ompi_info", "--parsable", "--path", "all"], text=True)
    paths = {name: Path(path) for name, path in re.findall(r"^path:(\w+):(.*)$", about, re.MULTILINE)}
    copy([paths["bindir"] / "mpirun", paths["bindir"] / "orted"], packed / "bin")
    copy(paths["pkgdatadir"].glob("help-*.txt"), packed / "help")
    components = [file for file in paths["pkglibdir"].glob("*.so") if not UNUSED_COMPONENTS.search(file.name)]
    copy(components, packed / "openmpi")
    for library in libraries_of(components):
        if library.name.startswith("libpmix"):
            found = library.resolve().parent.glob("pmix/*.so")
            copy((file for file in found if not UNUSED_COMPONENTS.search(file.name)), packed / "pmix")


def copy_encoder(to: Path) -> None:
    folder = Path(subprocess.check_output([BUILD / "relix", "fetch", ENCODER], text=True).strip())
    copy([folder / "config.json", *folder.glob("tokenizer*.json")], to)
    rounding = """if True:
        import sys, safetensors.torch as st
        given = st.load_file(sys.argv[1])
        rounded = {name: values.bfloat16() for name, values in given.items() if values.is_floating_point()}
        st.save_file(rounded, sys.argv[2], {"format": "pt"})"""
    python = os.environ.get("RELIX_PEER_PYTHON", sys.executable)
    subprocess.run([python, "-c", rounding, folder / "model.safetensors", to / "model.safetensors"], check=True)


def gather(top: Path) -> None:
    copy([ROOT / "bench", ROOT / "LICENSE"], top)
    copy([ROOT / "tests" / "cli", ROOT / "tests" / "fixtures"], top / "tests")
    copy([ROOT / "docs" / "formats.md"], top / "docs")  # the tests read its examples
    built = [BUILD / "relix", BUILD / "librelix-cuda.so", *BUILD.glob("librelix-nccl.so"), *BUILD.glob("librelix.so.?")]
    copy([*built, BUILD / "CMakeCache.txt", BUILD / "python"], top / "build")
    copy([BUILD / "tests" / name for name in UNIT_TESTS], top / "build" / "tests")
    packed = top / "packed"
    copy_open_mpi(packed)
    programs = [file for file in top.rglob("*") if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    subprocess.run(["strip", "--strip-debug", *programs], check=True)
    copy((file for file in libraries_of(programs) if not file.name.startswith("librelix")), packed / "lib")
    for name in [*SEMEVAL.values(), *GIDS.values()]:
        copy([DATA / name], (packed / "data" / name).parent)
    copy_encoder(packed / "encoder")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    file = parser.parse_args().file
    if file.exists():
        parser.error(f"{file} exists already")
    if not (BUILD / "librelix-cuda.so").exists():
        parser.error(f"{BUILD} has no CUDA back end; run launch/setup.sh -DRELIX_CUDA=ON")
    if not all((DATA / name).exists() for name in [*SEMEVAL.values(), *GIDS.values()]):
        parser.error(f"{DATA} lacks SemEval or GIDS; name their folder in RELIX_DATA")
    with tempfile.TemporaryDirectory() as scratch:
        gather(Path(scratch, "relix-gpu"))
        squeeze = "--use-compress-program=xz --lzma2=preset=1,lp=1,pb=1"  # most of it is values of two bytes
        subprocess.run(["tar", "--create", squeeze, "--file", file, "--directory", scratch, "relix-gpu"], check=True)
    print(f"{file} has {file.stat().st_size / 2**20:.1f} MiB.")
    if file.stat().st_size >= MOST_BYTES:
        sys.exit(f"That is over the limit of {MOST_BYTES >> 20} MiB.")


if __name__ == "__main__":
    main()
