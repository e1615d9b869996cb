using System;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;

/// <summary>
/// csc -optimize keeps values on the IL stack from one statement to the next, which leaves Mono
/// without a sequence point there. A comment names the thread that is at its line.
/// </summary>
class Program
{
    static Exception kept;
    static Program missing = null;
    static Program spare = new Program();
    Program other;
    int field;

    [MethodImpl(Park.NoInlining)]
    void Pass() { }

    [MethodImpl(Park.NoInlining)]
    int Stop() => Park.Here();

    [MethodImpl(Park.NoInlining)]
    void Break() => throw new FormatException();

    [MethodImpl(Park.NoInlining)]
    static int Report(Exception exception) => Park.Here();

    [MethodImpl(Park.NoInlining)]
    static void Plain(Program program)
    {
        program.Pass();
        program.Stop(); // plain
        program.Pass();
    }

    [MethodImpl(Park.NoInlining)]
    static void Swap()
    {
        Program program = spare;
        spare = null;
        program.Stop(); // swap
    }

    [MethodImpl(Park.NoInlining)]
    static void Cast(object value)
    {
        var program = (Program)value; // cast
        program.Stop();
    }

    [MethodImpl(Park.NoInlining)]
    void Handover(Program next)
    {
        Program program = next.other;
        next.other = null;
        program.Stop(); // handover
    }

    [MethodImpl(Park.NoInlining)]
    void BrokenHandover(Program next)
    {
        Program program = next.other;
        next.other = null;
        program.Break(); // broken
    }

    [MethodImpl(Park.NoInlining)]
    static void Catch(Program program)
    {
        try
        {
            program.Break();
        }
        catch (FormatException exception)
        {
            Report(exception); // catch
        }
    }

    [MethodImpl(Park.NoInlining)]
    static void CatchThrown(Program program)
    {
        program.Pass();
        try
        {
            throw new ArgumentException();
        }
        catch (ArgumentException exception)
        {
            Report(exception); // catch thrown
        }
    }

    [MethodImpl(Park.NoInlining)]
    static void Throw()
    {
        new Program().Pass();
        throw new InvalidOperationException(); // thrower
    }

    [MethodImpl(Park.NoInlining)]
    static void Fault()
    {
        new Program().Pass();
        missing.field++; // faulter
    }

    [MethodImpl(Park.NoInlining)]
    static void Filter(Action body)
    {
        try
        {
            body(); // filter's try
        }
        catch (Exception) when (Park.Here() == 0) // filter
        {
        }
    }

    [MethodImpl(Park.NoInlining)]
    static void Finally(Action body, Action cleanup)
    {
        try
        {
            body(); // finally's try
        }
        finally
        {
            cleanup(); // finally
        }
    }

    [MethodImpl(Park.NoInlining)]
    static void Ignore(Action body)
    {
        try { body(); }
        catch (Exception exception) { kept = kept ?? exception; }
    }

    static void ThrowDeep()
    {
        Exception cause = null;
        for (int i = 0; i < 64; i++)
            cause = new Exception("cause", cause);
        throw new Exception(new string('x', 10000), cause);
    }

    static void Main(string[] arguments)
    {
        if (arguments.Length > 0)
            Park.Start("deep", () => Filter(ThrowDeep));
        Ignore(() => spare.BrokenHandover(new Program { other = spare }));
        Ignore(ExceptionDispatchInfo.Capture(kept).Throw);
        Park.Start("plain", () => Plain(new Program()));
        Park.Start("cast", () => Filter(() => Cast("no program")));
        Park.Start("swap", Swap);
        Park.Start("handover", () => new Program().Handover(new Program { other = new Program() }));
        Park.Start("catch", () => Catch(new Program()));
        Park.Start("catch thrown", () => CatchThrown(new Program()));
        Park.Start("filter", () => Filter(Throw));
        Park.Start("fault", () => Filter(Fault));
        Park.Start("nested", () => Ignore(() => Finally(Throw, () => Filter(Fault))));
        Park.Start("no exception", () =>
        {
            Ignore(() => Finally(Throw, () => { }));
            Finally(() => { }, () => Park.Here());
        });
        Park.Ready();
        Park.Serve();
    }
}
