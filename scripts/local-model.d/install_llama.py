"""Installs conda-forge's llama.cpp into the folder given, with no need for conda itself."""

import asyncio
import sys

import rattler

# kernels.mk is built from sources that match this version: change the two together.
LLAMA_CPP = "llama.cpp ==9222"


async def install(prefix: str) -> None:
    # The Linux builds for CUDA bring gigabytes of libraries; on macOS the default uses Metal.
    spec = f"{LLAMA_CPP} cpu*" if sys.platform == "linux" else LLAMA_CPP
    packages = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
