using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.Emit;

/// <summary>
/// hot_reload SOURCE FOLDER: builds FOLDER/subject.dll from SOURCE. As dotnet watch does, it then
/// makes the updates that lead to SOURCE with EDIT1 defined, and from there to EDIT2 as well.
/// </summary>
static class Generator
{
    static CSharpCompilation Compile(string source, params string[] symbols)
    {
        string framework = Path.GetDirectoryName(typeof(object).Assembly.Location);
        var references = new[] { "System.Private.CoreLib", "System.Runtime", "System.Console" }
            .Select(name => MetadataReference.CreateFromFile($"{framework}/{name}.dll"));
        var tree = CSharpSyntaxTree.ParseText(File.ReadAllText(source),
            new CSharpParseOptions(preprocessorSymbols: symbols), source, Encoding.UTF8);
        return CSharpCompilation.Create("subject", [tree], references, new(OutputKind.ConsoleApplication));
    }

    static string Words(ISymbol member) => string.Join(" ",
        member.DeclaringSyntaxReferences.SelectMany(part => part.GetSyntax().DescendantTokens()));

    static IEnumerable<SemanticEdit> Edits(Compilation before, Compilation after)
    {
        foreach (IMethodSymbol member in after.GetTypeByMetadataName("Subject").GetMembers().OfType<IMethodSymbol>())
        {
            ISymbol old = before.GetTypeByMetadataName("Subject").GetMembers(member.Name).FirstOrDefault();
            // Preserving an async method's locals keeps its state machine, as dotnet watch does.
            if (old == null)
                yield return new(SemanticEditKind.Insert, null, member);
            else if (Words(old) != Words(member))
                yield return new(SemanticEditKind.Update, old, member, _ => null, member.IsAsync);
        }
    }

    static void Check(EmitResult result)
    {
        if (!result.Success)
            throw new InvalidOperationException(string.Join("\n", result.Diagnostics));
    }

    static void Main(string[] args)
    {
        string stem = args[1] + "/subject";
        CSharpCompilation before = Compile(args[0]);
        using (FileStream image = File.Create(stem + ".dll"), symbols = File.Create(stem + ".pdb"))
            Check(before.Emit(image, symbols, options: new(
                debugInformationFormat: DebugInformationFormat.PortablePdb, pdbFilePath: "subject.pdb")));

        var baseline = EmitBaseline.CreateInitialBaseline(ModuleMetadata.CreateFromFile(stem + ".dll"),
            _ => default, _ => default, true);
        string[] edits = ["EDIT1", "EDIT2"];
        for (int count = 1; count <= edits.Length; count++)
        {
            CSharpCompilation after = Compile(args[0], edits[..count]);
            SemanticEdit[] changes = Edits(before, after).ToArray();
            using FileStream metadata = File.Create($"{stem}.{count}.dmeta"), il = File.Create($"{stem}.{count}.dil");
            EmitDifferenceResult result = after.EmitDifference(baseline, changes,
                symbol => changes.Any(edit => edit.OldSymbol == null && symbol.Equals(edit.NewSymbol)),
                metadata, il, Stream.Null, default(System.Threading.CancellationToken));
            Check(result);
            (before, baseline) = (after, result.Baseline);
        }
    }
}
