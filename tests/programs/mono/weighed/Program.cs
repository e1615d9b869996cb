using System;

namespace Weighed
{
    /// <summary>Allocates and takes locks on request, in known amounts. It runs on .NET and on Mono.</summary>
    static class Program
    {
        static string Do(string request)
        {
            string[] words = request.Split(' ');
            return words.Length != 2
                ? Locks.Do(words)
                : Orchard.Do(words[0], long.Parse(words[1]));
        }

        static void Main()
        {
            Park.Ready();
            Park.Serve(Do);
        }
    }
}
