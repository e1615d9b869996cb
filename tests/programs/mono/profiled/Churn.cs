using System;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Profiled
{
    /// <summary>Loads, runs and frees two kinds of code in turn, so that each takes the other's addresses.
    /// What runs under RunApples is always named after apples, and so on.</summary>
    static class Churn
    {
        const int BindNow = 2;
        static readonly string folder = AppDomain.CurrentDomain.BaseDirectory;

        delegate uint Spin(uint rounds);

        [DllImport("libdl.so.2")]
        static extern IntPtr dlopen(string path, int flags);

        [DllImport("libdl.so.2")]
        static extern IntPtr dlsym(IntPtr library, string name);

        [DllImport("libdl.so.2")]
        static extern int dlclose(IntPtr library);

        public static void Run(string kind, int amount)
        {
            Action<string> job = Dynamic;
            if (kind == "library")
                job = Library;
            else if (kind == "plugin")
                job = Type.GetType("Mono.Runtime") == null ? LoadContext : (Action<string>)Domain;
            Program.Repeat(amount, () =>
            {
                RunApples(job);
                Collect();
                RunOnions(job);
                Collect();
            });
        }

        [MethodImpl(Park.NoInlining)]
        static void RunApples(Action<string> job)
        {
            job("Apples");
            GC.KeepAlive(job);
        }

        [MethodImpl(Park.NoInlining)]
        static void RunOnions(Action<string> job)
        {
            job("Onions");
            GC.KeepAlive(job);
        }

        static void Collect()
        {
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }

        static void Dynamic(string name) => Program.Emit(name)();

        static void Library(string name)
        {
            name = name.ToLowerInvariant();
            IntPtr library = dlopen(Path.Combine(folder, $"lib{name}.so"), BindNow);
            Marshal.GetDelegateForFunctionPointer<Spin>(dlsym(library, name))(3000000);
            dlclose(library);
        }

        static void Domain(string name)
        {
            AppDomain domain = AppDomain.CreateDomain(name);
            domain.CreateInstanceFrom(Path.Combine(folder, name + ".dll"), name + ".Entry");
            AppDomain.Unload(domain);
        }

        // By reflection, since Mono's class library lacks the type.
        static void LoadContext(string name)
        {
            Type type = Type.GetType("System.Runtime.Loader.AssemblyLoadContext");
            object context = Activator.CreateInstance(type, name, true);
            var image = new MemoryStream(File.ReadAllBytes(Path.Combine(folder, name + ".dll")));
            var assembly = (Assembly)type.GetMethod("LoadFromStream", new[] { typeof(Stream) })
                .Invoke(context, new object[] { image });
            assembly.CreateInstance(name + ".Entry");
            type.GetMethod("Unload").Invoke(context, null);
        }
    }
}
