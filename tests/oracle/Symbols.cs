using System;
using System.Collections;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.Diagnostics.Runtime;

/// <summary>Microsoft.SymbolStore, the library behind dotnet-symbol. It comes with
/// dotnet-dump.</summary>
static class Symbols
{
    const int IdentityKey = 1, SymbolKey = 2;

    public class Silence : DispatchProxy
    {
        protected override object Invoke(MethodInfo method, object[] arguments) => null;
    }

    /// <summary>fetch LIBRARY URL CACHE FILE...: fetches each file, and each assembly's PDB, by the
    /// keys that it has.</summary>
    [Command("fetch")]
    static void Fetch(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        Assembly library = Assembly.LoadFrom(args[0]);
        Type Named(string name) =>
            library.GetType($"Microsoft.SymbolStore.{name}", throwOnError: true);
        object New(string name, params object[] arguments) =>
            Activator.CreateInstance(Named(name), arguments);
        object Call(object target, string name, params object[] arguments) =>
            target.GetType().InvokeMember(name, BindingFlags.InvokeMethod, null, target, arguments);

        object tracer = DispatchProxy.Create(Named("ITracer"), typeof(Silence));
        foreach(string path in args[3..]) {
            using FileStream stream = File.OpenRead(path);
            object generator =
                New("KeyGenerators.FileKeyGenerator", tracer, New("SymbolStoreFile", stream, path));
            object kinds =
                Enum.ToObject(Named("KeyGenerators.KeyTypeFlags"),
                              path.EndsWith(".dll") ? IdentityKey | SymbolKey : IdentityKey);
            foreach(object key in ((IEnumerable)Call(generator, "GetKeys", kinds))
                        .Cast<object>()
                        .ToList()) {
                // A store would send the checksums of earlier PDBs again.
                object server = Named("SymbolStores.HttpSymbolStore")
                                    .GetConstructor([
                                        Named("ITracer"), Named("SymbolStores.SymbolStore"),
                                        typeof(Uri), typeof(string)
                                    ])
                                    .Invoke([tracer, null, new Uri(args[1]), null]);
                using var cache =
                    (IDisposable)New("SymbolStores.CacheSymbolStore", tracer, server, args[2]);
                ((Task)Call(cache, "GetFile", key, CancellationToken.None)).Wait();
            }
        }
    }
}
