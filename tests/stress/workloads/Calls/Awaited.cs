using System;
using System.Collections.Generic;
using System.IO;
using System.IO.Compression;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Calls;

public interface IAwaited
{
    Task<Large> Mixed(object a, RealThenObject b, Two c, Large d, object e);
    ValueTask<T> Generic<T>(T a, Wrapped<T> b);
    Task Plain(object a, long number, object b);
    async Task<object> Default(Two a, object b) => await Generic(b, default);
}

// With runtime-async, these calls take a continuation before their own arguments, and return what
// the task would hold.
public static class Awaited
{
    const MethodImplOptions NoInline = MethodImplOptions.NoInlining;

    static Action point;

    class Base
    {
        public virtual async Task Narrowed(object a, long number, object b) => await Visit(a);
    }

    class Shapes<TOwner> : Base, IAwaited
    {
        public async Task<Large> Mixed(object a, RealThenObject b, Two c, Large d, object e) =>
            await Visit(d);

        public async ValueTask<T> Generic<T>(T a, Wrapped<T> b) => await Visit(a);

        public Task Plain(object a, long number, object b) => Visit(b);

        public override async Task<Large> Narrowed(object a, long number, object b) =>
            await Visit(NewLarge());

        [MethodImpl(NoInline)]
        public static async Task<Large> Static(TOwner a, KeyValuePair<TOwner, double> b) =>
            await Visit(NewLarge());
    }

    struct Boxed : IAwaited
    {
        public object Value;

        public async Task<Large> Mixed(object a, RealThenObject b, Two c, Large d, object e) =>
            await Visit(d);

        public async ValueTask<T> Generic<T>(T a, Wrapped<T> b) => await Visit(a);

        public Task Plain(object a, long number, object b) => Visit(Value);
    }

    static object New() => new byte[8];
    static Two NewTwo() => new() { First = New(), Second = New() };
    static Large NewLarge() => new() { First = New(), Rest = NewTwo() };

    [MethodImpl(NoInline)]
    static async Task<T> Visit<T>(T value)
    {
        if (Random.Shared.Next(2) == 0)
            await Task.Yield();
        point();
        return value;
    }

    public static void Run(Action collect)
    {
        point = collect;
        RunAsync().Wait();
    }

    static async Task RunAsync()
    {
        foreach (IAwaited each in new IAwaited[]
                 { new Shapes<string>(), new Shapes<Two>(), new Boxed { Value = New() } })
        {
            await each.Mixed(New(), new() { Value = New() }, NewTwo(), NewLarge(), New());
            await each.Generic(New(), new() { Value = New() });
            await each.Generic(NewTwo(), new() { Value = NewTwo() });
            await each.Plain(New(), 1, New());
            await each.Default(NewTwo(), New());
        }
        foreach (Base each in new[] { new Base(), new Shapes<Uri>() })
            await each.Narrowed(New(), 1, New());
        await Shapes<object>.Static(New(), new(New(), 1));
        await Spilled(New(), New(), New(), New(), NewTwo(), New(), New());
        await Precompiled();
    }

    [MethodImpl(NoInline)]
    static async ValueTask Spilled(object a, object b, object c, object d, Two onStack,
                                   object inRegister, object last) => await Visit(last);

    // The class library's own async methods, which call each other through fix-ups.
    static async Task Precompiled()
    {
        var packed = new MemoryStream();
        await using (var writer = new GZipStream(packed, CompressionLevel.Fastest, leaveOpen: true))
        {
            await writer.WriteAsync(new byte[100]);
            await writer.FlushAsync();
        }
        packed.Position = 0;
        await using var reader = new GZipStream(packed, CompressionMode.Decompress);
        await reader.ReadExactlyAsync(new byte[10]);
        await reader.CopyToAsync(Stream.Null);
    }
}
