using System;
using System.Buffers;
using System.Linq;
using System.Numerics;

namespace Calls;

// Runs ReadyToRun code whose fix-ups have not been resolved, with structs and spans in flight.
public static class Precompiled
{
    public static void Run(Action point)
    {
        string[] words = Enumerable.Range(0, 20).Select(i => new string('7', i + 1)).ToArray();
        words.Where(word => word.Length > 2).GroupBy(word => word[..3])
            .SelectMany(group => group.Reverse()).Distinct().OrderBy(word => word)
            .ThenByDescending(word => word + word).Zip(words, string.Concat).Union(words)
            .Join(words, a => a, b => b, (a, b) => { point(); return a; })
            .Cast<object>().OfType<string>().Skip(1).Chunk(3).ToLookup(chunk => chunk[0]);

        BigInteger number = BigInteger.Parse(string.Concat(words).AsSpan(1));
        number = BigInteger.ModPow(number, 5, number / 3 + 1) * (number << 70) - (number ^ 12345);
        BigInteger.GreatestCommonDivisor(number, number + 7).TryFormat(new char[600], out _, "X");
        Complex.Pow(new Complex(1, 2), 3).ToString();

        var sequence = new ReadOnlySequence<byte>(number.ToByteArray());
        var reader = new SequenceReader<byte>(sequence.Slice(1));
        reader.TryReadToAny(out ReadOnlySequence<byte> part, new byte[] { 1, 2, 3 });
        reader.TryReadBigEndian(out long _);
        part.CopyTo(new byte[600]);
    }
}
