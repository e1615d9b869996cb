using System;
using System.IO;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Stacks;

static class Loading
{
    static class SlowToStart
    {
        public static readonly int Value;

        static SlowToStart()
        {
            Value = Park.Here();
        }
    }

    class StuckContext : AssemblyLoadContext
    {
        protected override Assembly Load(AssemblyName name)
        {
            if (name.Name == "Lazy")
                Park.Here();
            return null;
        }
    }

    static readonly MethodInfo parkHere = typeof(Park).GetMethod(nameof(Park.Here));

    public static void Start()
    {
        Park.Start("cctor", () => ReadStatic());
        Park.Start("prestub", () => Enter(new StuckContext().LoadFromAssemblyPath(Beside("Plugin.dll")), "CallLazily"));
        Park.Start("collectible", () => Enter(new AssemblyLoadContext("plugin", true).LoadFromAssemblyPath(Beside("Plugin.dll")), "Run"));
        Park.Start("from-bytes", () => Enter(Assembly.Load(File.ReadAllBytes(Beside("Embedded.dll"))), "Run"));
        Park.Start("embedded-pdb", () => Embedded.Entry.Run(Park.Here));
        Park.Start("dynamic-method", RunDynamicMethod);
        Park.Start("expression", RunExpression);
        Park.Start("emit", RunEmittedAssembly);
        Park.Start("reflection", () => typeof(Loading).GetMethod(nameof(Reflected)).Invoke(null, [1]));
    }

    static string Beside(string name) => Path.Combine(AppContext.BaseDirectory, name);

    [MethodImpl(Park.NoInlining)]
    static int ReadStatic() => SlowToStart.Value;

    [MethodImpl(Park.NoInlining)]
    static void Enter(Assembly assembly, string method)
    {
        Type entry = assembly.GetType(assembly.GetName().Name + ".Entry");
        entry.GetMethod(method).CreateDelegate<Func<Func<int>, int>>()(Park.Here);
    }

    public static int Reflected(int value) => Park.Here() + value;

    // Adding to the result keeps the call from becoming a jump.
    static void EmitParking(ILGenerator il)
    {
        il.Emit(OpCodes.Call, parkHere);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
    }

    static void RunDynamicMethod()
    {
        var method = new DynamicMethod("MadeAtRunTime", typeof(int), [typeof(int)]);
        EmitParking(method.GetILGenerator());
        method.CreateDelegate<Func<int, int>>()(1);
    }

    static void RunExpression()
    {
        Expression<Func<int, int>> expression = value => Park.Here() + value;
        expression.Compile()(1);
    }

    static void RunEmittedAssembly()
    {
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new("Emitted"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Emitted").DefineType("Emitted.Proxy", TypeAttributes.Public);
        EmitParking(type.DefineMethod("Forward", MethodAttributes.Public | MethodAttributes.Static,
            typeof(int), [typeof(int)]).GetILGenerator());
        type.CreateType().GetMethod("Forward").CreateDelegate<Func<int, int>>()(1);
    }
}
