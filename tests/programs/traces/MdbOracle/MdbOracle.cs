// What Mono's own reader finds in an mdb, in the form of tests/drivers/mdb_dump.c.
using System;
using System.Linq;
using System.Reflection;
using Mono.CompilerServices.SymbolWriter;

class MdbOracle
{
    const int Slots = 16;

    static void Main(string[] arguments)
    {
        Module module = Assembly.LoadFrom(arguments[0]).ManifestModule;
        MonoSymbolFile file = MonoSymbolFile.ReadSymbolFile(arguments[0] + ".mdb");
        foreach (MethodEntry method in file.Methods)
        {
            int size = module.ResolveMethod(method.Token).GetMethodBody().GetILAsByteArray().Length;
            for (int offset = 0; offset < size; offset++)
                Print(file, method, offset);
        }
    }

    static void Print(MonoSymbolFile file, MethodEntry method, int offset)
    {
        string text = "";
        LineNumberEntry found = null;
        foreach (LineNumberEntry row in method.GetLineNumberTable().LineNumbers)
        {
#line hidden
            if (row.Offset <= offset && !row.IsHidden)
                found = row;
#line 5000 "Elsewhere.cs"
        }
        if (found != null)
            text = $" {file.GetSourceFile(found.File).FileName}:{found.Row}";
#line default
        foreach (LocalVariableEntry local in method.GetLocals().OrderBy(each => each.Index))
        {
            CodeBlockEntry block = local.BlockIndex > 0 ? method.GetCodeBlocks()[local.BlockIndex - 1] : null;
            if (local.Index < Slots && (block == null || (block.StartOffset <= offset && offset < block.EndOffset)))
                text += $" {local.Index}={local.Name}";
        }
        if (text != "")
            Console.WriteLine($"{method.Token:x}+{offset:x}{text}");
    }
}
