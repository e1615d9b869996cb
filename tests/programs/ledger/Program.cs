// Objects whose fields, references and retained sizes are known. Mono runs it too.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Ledger
{
enum State { Open, Paid }

struct Point
{
    public int X;
    public string Label;
}

class Entity
{
    readonly long secret = -5000000000;
    public int Hidden = 1;

    public long Reveal() => secret;
}

class Account : Entity
{
    public new int Hidden = 2;
    public string Key { get; set; }
    public Account Parent;
    public Point Place = new Point { X = 7, Label = "here" };
    public Point[] Route = { new Point { X = 1 }, new Point { X = 2, Label = "end" } };
    public State State = State.Paid;
    public bool Flag = true;
    public char Letter = 'é';
    public float Ratio = 0.1f;
    public decimal Total = 12.5m;
    public ulong Huge = ulong.MaxValue;
    public DateTime Opened = new DateTime(2020, 2, 3, 4, 5, 6, DateTimeKind.Utc);
    public Point? Maybe = new Point { X = 9 };
    public Point? Never = null;
    public object Boxed = 42;
    public object BoxedPoint = new Point { X = 11 };
}

class Row
{
    public int Id;
    public string Key;
    public Shared Shared;
    public Shared Again;
}

class Shared
{
}

// A diamond: the top retains all four, and each side only itself.
class Top
{
    public Side Left, Right;
}

class Side
{
    public static int Made;
    public byte[] Bottom;

    public Side() => Made++;
}

class Litter
{
    public Shared Shared;
}

class Attachment
{
}

static class Program
{
    const int Rows = 3000;

    public static Account account;
    static Row[] rows;
    public static Top top;
    static object[] wide;
    static int count;
    static readonly ConditionalWeakTable<Top, Attachment> attached =
        new ConditionalWeakTable<Top, Attachment>();
    static object[] litter;
    public static object[] ballast;
    static volatile object churn;

    static void Fill()
    {
        account = new Account { Key = "añb", Parent = new Account { Key = "parent" } };
        var shared = new Shared();
        rows = new Row[Rows];
        for (int i = 0; i < Rows; i++)
            rows[i] = new Row { Id = i, Key = new string('k', i % 50 + 1), Shared = shared, Again = i == 5 ? shared : null };
        var bottom = new byte[100000];
        top = new Top { Left = new Side { Bottom = bottom }, Right = new Side { Bottom = bottom } };
        attached.Add(top, new Attachment());
        wide = new object[1000];
        for (int i = 0; i < wide.Length; i++)
            wide[i] = i % 250 == 3 ? shared : (object)rows[i];
        litter = new object[40];
        for (int i = 0; i < litter.Length; i++)
            litter[i] = new Litter { Shared = shared };
        count = Rows;
    }

    // On a thread that ends, so that no stack holds what it touched.
    static void RunAside(ThreadStart work)
    {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    // It allocates nothing, so the litter stays.
    static void Churn()
    {
        for (long i = 0;; i++)
            churn = rows[i % count];
    }

    // ledger [BYTES]: a heap that is made larger is not copied whole in a stop.
    static void Main(string[] args)
    {
        ballast = new object[args.Length > 0 ? int.Parse(args[0]) / 8 : 0];
        RunAside(Fill);
        GC.Collect();
        GC.Collect();
        RunAside(() => Array.Clear(litter, 0, litter.Length));
        Park.Ready();
        Park.Serve(request =>
                   {
                       new Thread(Churn) { IsBackground = true }.Start();
                       while (churn == null)
                           Thread.Yield();
                       return request;
                   });
    }
}
}
