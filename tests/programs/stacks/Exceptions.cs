using System;
using System.Runtime.CompilerServices;

namespace Stacks;

class OrderException(string message, Exception inner) : Exception(message, inner);

static class Exceptions
{
    class Cell
    {
        public int Value = 1;
    }

    public static void Start()
    {
        Park.Start("catch", InCatch);
        Park.Start("finally", InFinally);
        Park.Start("filter", InFilter);
        Park.Start("null", AfterNull);
        Park.Start("inner", Nested);
        Park.Start("caught", Caught);
    }

    [MethodImpl(Park.NoInlining)]
    static void Throw(string message) => throw new InvalidOperationException(message);

    [MethodImpl(Park.Optimized)]
    static void InCatch()
    {
        try
        {
            Throw("for the catch");
        }
        catch (InvalidOperationException)
        {
            Park.Here(); // in the catch
        }
    }

    [MethodImpl(Park.NoInlining)]
    static void InFinally()
    {
        try
        {
            try
            {
                Throw("for the finally");
            }
            finally
            {
                Park.Here(); // in the finally
            }
        }
        catch (InvalidOperationException)
        {
        }
    }

    [MethodImpl(Park.Optimized)]
    static void InFilter()
    {
        try
        {
            Throw("for the filter");
        }
        catch (Exception) when (Park.Here() == 0)
        {
        }
    }

    [MethodImpl(Park.Optimized)]
    static int Dereference(Cell cell) => cell.Value;

    [MethodImpl(Park.NoInlining)]
    static void AfterNull()
    {
        try
        {
            Dereference(null);
        }
        catch (NullReferenceException)
        {
            Park.Here(); // after the null
        }
    }

    [MethodImpl(Park.NoInlining)]
    static void Nested()
    {
        try
        {
            try
            {
                throw new TimeoutException("no answer", new FormatException("größe \u001b[31m 🙂"));
            }
            catch (TimeoutException timeout)
            {
                throw new OrderException("order 17 failed", timeout);
            }
        }
        catch (OrderException)
        {
            Park.Here(); // in the outer catch
        }
    }

    [MethodImpl(Park.NoInlining)]
    static void Caught()
    {
        try
        {
            Throw("long over");
        }
        catch (InvalidOperationException)
        {
        }
        Park.Here();
    }
}
