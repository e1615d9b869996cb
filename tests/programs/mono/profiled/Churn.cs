using System;
using System.Collections.Generic;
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
        static readonly List<Action> kept = new List<Action>();
        static Action runLast, freeLast;

        delegate uint Spin(uint rounds);

        /// <summary>Loads code, and hands over the ways to run it and to free it.</summary>
        delegate void Job(string name, Action<Action, Action> use);

        [DllImport("libdl.so.2")]
        static extern IntPtr dlopen(string path, int flags);

        [DllImport("libdl.so.2")]
        static extern IntPtr dlsym(IntPtr library, string name);

        [DllImport("libdl.so.2")]
        static extern int dlclose(IntPtr library);

        static Job JobFor(string kind)
        {
            if (kind == "plugin")
                return Type.GetType("Mono.Runtime") == null ? LoadContext : (Job)Domain;
            return kind == "library" ? Library : (Job)Dynamic;
        }

        /// <summary>Runs onions for that long, and never frees them.</summary>
        public static void Keep(string kind, int amount) => RunOnions(JobFor(kind), (run, free) =>
        {
            kept.Add(free);
            Program.Repeat(amount, run);
        });

        /// <summary>Runs apples or onions for that long, in place of what the last call ran.</summary>
        public static void RunOnce(string kind, string name, int amount)
        {
            freeLast?.Invoke();
            runLast = freeLast = null;
            Collect();
            Action<Action, Action> use = (run, free) =>
            {
                runLast = run;
                freeLast = free;
                Program.Repeat(amount, run);
            };
            if (name == "Apples")
                RunApples(JobFor(kind), use);
            else
                RunOnions(JobFor(kind), use);
        }

        /// <summary>Runs the last code again and frees none, but keeps the finalizer thread at work.</summary>
        [MethodImpl(Park.NoInlining)]
        public static void Litter(int amount)
        {
            Program.Repeat(amount, () =>
            {
                runLast();
                DropScrap();
                GC.Collect(0);
            });
            GC.KeepAlive(runLast);
        }

        // Unoptimised code would keep it alive until its method returns, and so past the collection.
        [MethodImpl(Park.NoInlining)]
        static void DropScrap() => new Scrap();

        class Scrap
        {
            static int count;

            ~Scrap() => count++;
        }

        static void Once(Action run, Action free)
        {
            run();
            free();
        }

        public static void Run(string kind, int amount)
        {
            Job job = JobFor(kind);
            Program.Repeat(amount, () =>
            {
                RunApples(job, Once);
                Collect();
                RunOnions(job, Once);
                Collect();
            });
        }

        [MethodImpl(Park.NoInlining)]
        static void RunApples(Job job, Action<Action, Action> use)
        {
            job("Apples", use);
            GC.KeepAlive(job);
        }

        [MethodImpl(Park.NoInlining)]
        static void RunOnions(Job job, Action<Action, Action> use)
        {
            job("Onions", use);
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

        static void Dynamic(string name, Action<Action, Action> use)
        {
            Action method = Program.Emit(name);
            use(method, () => method = null);
        }

        static void Library(string name, Action<Action, Action> use)
        {
            name = name.ToLowerInvariant();
            IntPtr library = dlopen(Path.Combine(folder, $"lib{name}.so"), BindNow);
            Spin spin = Marshal.GetDelegateForFunctionPointer<Spin>(dlsym(library, name));
            use(() => spin(3000000), () => dlclose(library));
        }

        static void Domain(string name, Action<Action, Action> use)
        {
            AppDomain domain = AppDomain.CreateDomain(name);
            use(() => domain.CreateInstanceFrom(Path.Combine(folder, name + ".dll"), name + ".Entry"),
                () => AppDomain.Unload(domain));
        }

        // By reflection, since Mono's class library lacks the type.
        static void LoadContext(string name, Action<Action, Action> use)
        {
            Type type = Type.GetType("System.Runtime.Loader.AssemblyLoadContext");
            object context = Activator.CreateInstance(type, name, true);
            var image = new MemoryStream(File.ReadAllBytes(Path.Combine(folder, name + ".dll")));
            var assembly = (Assembly)type.GetMethod("LoadFromStream", new[] { typeof(Stream) })
                .Invoke(context, new object[] { image });
            use(() => assembly.CreateInstance(name + ".Entry"),
                () => type.GetMethod("Unload").Invoke(context, null));
        }
    }
}
