// Bundle HOST FRAMEWORK ASSEMBLY FOLDER [compressed]
// Packs an assembly and what Shop needs of the framework into one program in FOLDER, with the SDK's own bundler.
// `dotnet publish` would do the same, but first wants to download the framework.
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

var (host, framework, assembly, folder) = (args[0], args[1], args[2], args[3]);
string name = Path.GetFileNameWithoutExtension(assembly);
string parts = Directory.CreateDirectory(Path.Combine(folder, "parts")).FullName;

HostWriter.CreateAppHost(host, Path.Combine(parts, name), name + ".dll");
File.WriteAllText(Path.Combine(parts, name + ".runtimeconfig.json"),
    """{"runtimeOptions": {"configProperties": {"System.Globalization.Invariant": true}}}""");

// The whole framework would take seconds to compress.
var libraries = "Private.CoreLib Runtime Runtime.InteropServices Collections Console Linq Memory Text.Encoding.Extensions Threading"
    .Split().Select(library => Path.Combine(framework, $"System.{library}.dll"))
    .Append(Path.Combine(framework, "Microsoft.Win32.Primitives.dll"));
var files = Directory.GetFiles(parts).Concat(libraries).Append(assembly);
var options = args.Length > 4 ? BundleOptions.EnableCompression : BundleOptions.None;

new Bundler(name, folder, options, OSPlatform.Linux, RuntimeInformation.OSArchitecture, new Version(8, 0))
    .GenerateBundle(files.Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
Directory.Delete(parts, true);
