// Makes the kinds of memory that memory.c has, on Mono or .NET. A request is a kind's name and
// perhaps a path, and the answer is the memory's address.
using System.Runtime.InteropServices;

static class Program
{
    [DllImport("memory")]
    static extern long make_memory(string kind, string path);

    static void Main()
    {
        Park.Ready();
        Park.Serve(request =>
        {
            string[] words = (request + " ").Split(' ');
            return make_memory(words[0], words[1]).ToString();
        });
    }
}
