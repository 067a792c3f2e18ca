"""Builds the programs in tests/programs/dotnet, in the forms that they can be shipped in."""

import functools
import json
import os
import shutil

from support.run import run
from support.runtimes import dotnet_home
from support.tools import PROGRAMS

SOURCES = PROGRAMS / "dotnet"


def environment(**settings):
    return {**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
            **{f"DOTNET_{name}": str(value) for name, value in settings.items()}}


def only(version, pattern):
    [path] = dotnet_home(version).glob(pattern)
    return path


def lines_marked(name, mark):
    text = (SOURCES / name).read_text().splitlines()
    return {number for number, line in enumerate(text, 1) if line.endswith(f"// {mark}")}


class Programs:
    def __init__(self, folder):
        self.folder = folder

    @functools.cache
    def assembly(self, name, *options):
        """Each set of the compiler's options gets a folder of its own."""
        output = self.folder / str(len(os.listdir(self.folder))) / f"{name}.dll"
        output.parent.mkdir()
        references = only("dotnet8", "packs/Microsoft.NETCore.App.Ref/*/ref/net8.0").glob("*.dll")
        run(dotnet_home("dotnet8") / "dotnet", only("dotnet8", "sdk/*/Roslyn/bincore/csc.dll"),
            "-nologo", "-optimize", f"-out:{output}", *(f"-r:{path}" for path in references),
            *options, SOURCES / f"{name}.cs", env=environment())
        output.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
            "rollForward": "LatestMajor",
            "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
        }}))
        return output

    def command(self, version, name, *options):
        return [dotnet_home(version) / "dotnet", self.assembly(name, *options)]

    def single_file(self, version, assembly, folder, compressed=False):
        """A program with the runtime in it. Only the PDB stays outside."""
        library = only("dotnet8", "sdk/*/Microsoft.NET.HostModel.dll")
        bundler = self.command("dotnet8", "Bundle", f"-r:{library}")
        shutil.copy(library, bundler[1].parent)
        run(*bundler, only(version, "packs/*.Host.*/*/runtimes/*/native/singlefilehost"),
            only(version, "shared/Microsoft.NETCore.App/*"), assembly, folder,
            *["compressed"] * compressed, env=environment())
        for pdb in assembly.parent.glob("*.pdb"):
            shutil.copy(pdb, folder)
        return folder / assembly.stem
