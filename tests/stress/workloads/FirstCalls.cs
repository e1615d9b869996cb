using System;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

// Loads Calls.dll again and again, so that there are always methods that have never been called.
static class FirstCalls
{
    static readonly string Library = Path.Combine(AppContext.BaseDirectory, "Calls.dll");
    static readonly string Framework = Path.GetDirectoryName(typeof(object).Assembly.Location);

    // The runtime uses a file's ReadyToRun code in one context only, so this one loads copies.
    class WithOwnFramework : AssemblyLoadContext
    {
        protected override Assembly Load(AssemblyName name)
        {
            Stress.Point(4); // The JIT or a fix-up is waiting for this assembly.
            if (name.Name is not ("System.Linq" or "System.Runtime.Numerics" or "System.Memory"
                                  or "System.IO.Compression"))
                return null;
            string copy = Path.GetFullPath($"{name.Name}.{Guid.NewGuid()}.dll");
            File.Copy(Path.Combine(Framework, name.Name + ".dll"), copy);
            return LoadFromAssemblyPath(copy);
        }
    }

    public static void Permanent()
    {
        Assembly assembly = new WithOwnFramework().LoadFromAssemblyPath(Library);
        Call(assembly, "Calls.Precompiled");
        Call(assembly, "Calls.Signatures");
    }

    public static void Collectible()
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        Assembly assembly = context.LoadFromAssemblyPath(Library);
        context.Unload();
        Call(assembly, "Calls.Signatures");
    }

    public static void Awaited() =>
        Call(new WithOwnFramework().LoadFromAssemblyPath(Library), "Calls.Awaited");

    // Several times, to pass through call counting too.
    static void Call(Assembly assembly, string type)
    {
        var run = assembly.GetType(type).GetMethod("Run").CreateDelegate<Action<Action>>();
        for (int i = 0; i < 4; i++)
            run(() => Stress.Point(64));
    }
}
