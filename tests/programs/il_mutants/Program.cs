// mutate FROM TO SEED: copies an assembly, changing one byte of each method's code.
// compile FILE FIRST:  hands each method from that row on to the JIT, and prints what became of it.
using System;
using System.IO;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;

static class Program
{
    static void Main(string[] words)
    {
        byte[] bytes = File.ReadAllBytes(words[1]);
        using var image = new PEReader(File.OpenRead(words[1]));
        if (words[0] == "mutate")
        {
            Mutate(image, bytes, new Random(int.Parse(words[3])));
            File.WriteAllBytes(words[2], bytes);
            return;
        }
        Module module = Assembly.Load(bytes).ManifestModule;
        foreach (MethodDefinitionHandle method in image.GetMetadataReader().MethodDefinitions)
        {
            if (MetadataTokens.GetRowNumber(method) >= int.Parse(words[2]))
                Compile(module, MetadataTokens.GetToken(method));
        }
        Console.WriteLine("done");
    }

    static void Mutate(PEReader image, byte[] bytes, Random random)
    {
        MetadataReader metadata = image.GetMetadataReader();
        foreach (MethodDefinitionHandle method in metadata.MethodDefinitions)
        {
            int address = metadata.GetMethodDefinition(method).RelativeVirtualAddress;
            if (address == 0)
                continue;
            image.PEHeaders.TryGetDirectoryOffset(new DirectoryEntry(address, 1), out int start);
            int headerSize = (bytes[start] & 3) == 2 ? 1 : 12;
            int size = image.GetMethodBody(address).GetILContent().Length;
            bytes[start + headerSize + random.Next(size)] = (byte)random.Next(256);
        }
    }

    static void Compile(Module module, int token)
    {
        Console.WriteLine($"trying {token}");
        try
        {
            RuntimeHelpers.PrepareMethod(module.ResolveMethod(token).MethodHandle);
            Console.WriteLine($"accepted {token}");
        }
        catch (Exception failure)
        {
            Console.WriteLine($"{failure.GetType().Name} {token}");
        }
    }
}
