using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Stacks;

static unsafe class Interop
{
    delegate int Callback(int value);

    [DllImport("fixture")]
    static extern int fixture_block(int value);

    // The string needs marshalling, so the call goes through an IL stub.
    [DllImport("fixture", SetLastError = true)]
    static extern int fixture_block_named(string name, int value);

    [DllImport("fixture")]
    static extern int fixture_block_in_handler(int value);

    [DllImport("fixture")]
    static extern int fixture_call(delegate* unmanaged<int, int> callback);

    [DllImport("fixture", EntryPoint = "fixture_call")]
    static extern int fixture_call_delegate(Callback callback);

    static readonly Callback marshalled = FromDelegate;

    public static void Start()
    {
        Park.Start("pinvoke-inlined", () => Inlined());
        Park.Start("pinvoke-stub", ThroughStub);
        Park.Start("signal-handler", InSignalHandler);
        Park.Start("callback", CallsBack);
        Park.Start("delegate-callback", CallsDelegateBack);
    }

    [MethodImpl(Park.Optimized)]
    static int Inlined()
    {
        return fixture_block(Park.Record()) + 1;
    }

    [MethodImpl(Park.NoInlining)]
    static void ThroughStub()
    {
        fixture_block_named("name", Park.Record());
    }

    [MethodImpl(Park.NoInlining)]
    static void InSignalHandler()
    {
        fixture_block_in_handler(Park.Record());
    }

    [MethodImpl(Park.NoInlining)]
    static void CallsBack()
    {
        fixture_call(&FromNative);
    }

    [UnmanagedCallersOnly]
    static int FromNative(int value) => Park.Here() + value;

    [MethodImpl(Park.NoInlining)]
    static void CallsDelegateBack()
    {
        fixture_call_delegate(marshalled);
    }

    [MethodImpl(Park.NoInlining)]
    static int FromDelegate(int value) => Park.Here() + value;
}
