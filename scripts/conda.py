"""Installs packages of conda-forge into a folder, with no need for conda itself."""

import argparse
import asyncio

import rattler

CHANNELS = ["conda-forge"]


async def alone(spec: str, platforms: list[rattler.Subdir]) -> rattler.RepoDataRecord:
    found = await rattler.Gateway().query(CHANNELS, platforms, [spec], recursive=False)
    records = [record for of_platform in found for record in of_platform]
    if not records:
        raise SystemExit(f"conda-forge has no {spec} for {platforms[0]}.")
    # A package for all platforms may still come in one layout for Unix and one for Windows.
    other = "__unix" if platforms[0].is_windows else "__win"
    return max(records, key=lambda record: (other not in record.depends, record.version, record.build_number))


async def install(prefix: str, specs: list[str], platform: rattler.Subdir, with_dependencies: bool) -> None:
    platforms = [platform, rattler.Subdir("noarch")]
    if with_dependencies:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(CHANNELS, specs, platforms=platforms, virtual_packages=machine)
    else:
        records = [await alone(spec, platforms) for spec in specs]
    await rattler.install(records, target_prefix=prefix, platform=platform, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--platform", type=rattler.Subdir, default=rattler.Subdir.current())
    parser.add_argument("--no-deps", action="store_true")
    given = parser.parse_args()
    asyncio.run(install(given.prefix, given.specs, given.platform, not given.no_deps))


if __name__ == "__main__":
    main()
