// Prints an assembly as `metadata dump` in tests/drivers does, through System.Reflection.Metadata.
using System;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.IO;
using System.Linq;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

using var output = new StreamWriter(Console.OpenStandardOutput());
using var image = new PEReader(File.OpenRead(args[0]));
var md = image.GetMetadataReader(MetadataReaderOptions.None);
image.TryOpenAssociatedPortablePdb(
    args[0], path => File.Exists(path) ? File.OpenRead(path) : null, out var symbols, out _);
var pdb = symbols?.GetMetadataReader();
var spelling = new Spelling();

var module = md.GetModuleDefinition();
output.WriteLine($"{S(md.GetAssemblyDefinition().Name)} {S(module.Name)} " +
                 Convert.ToHexString(md.GetGuid(module.Mvid).ToByteArray()));
Layout(md);
if (pdb != null)
    Layout(pdb);
foreach (var handle in md.TypeReferences)
{
    var type = md.GetTypeReference(handle);
    var outer = type.ResolutionScope.Kind == HandleKind.TypeReference ? type.ResolutionScope : default;
    output.WriteLine($"{T(handle)} {S(type.Namespace)} {S(type.Name)} {T(outer)} 0");
}
foreach (var handle in md.TypeDefinitions)
{
    var type = md.GetTypeDefinition(handle);
    output.WriteLine(
        $"{T(handle)} {S(type.Namespace)} {S(type.Name)} {T(type.GetDeclaringType())} " +
        T(type.BaseType) + Each(type.GetFields(), h => T(h)) + Each(type.GetMethods(), h => T(h)) +
        Each(type.GetCustomAttributes(), h => T(h)) + Generics(type.GetGenericParameters()));
}
foreach (var handle in md.FieldDefinitions)
{
    var field = md.GetFieldDefinition(handle);
    output.WriteLine($"{T(handle)} {S(field.Name)} {(int)field.Attributes:x} " +
                     $"{T(field.GetDeclaringType())} {field.DecodeSignature(spelling, null)}");
}
foreach (var (handle, row) in md.CustomAttributes.Select(h => (h, md.GetCustomAttribute(h))))
    Link(handle, row.Parent, row.Constructor, row.Value);
foreach (var (handle, row) in md.MemberReferences.Select(h => (h, md.GetMemberReference(h))))
    Link(handle, row.Parent, row.Parent, row.Signature);
foreach (var (handle, row) in Rows(TableIndex.Constant).Select(h => (h, md.GetConstant((ConstantHandle)h))))
    Link(handle, row.Parent, row.Parent, row.Value);
foreach (var handle in Rows(TableIndex.MethodSpec))
{
    var row = md.GetMethodSpecification((MethodSpecificationHandle)handle);
    Link(handle, row.Method, row.Method, row.Signature);
}
foreach (var handle in md.MethodDefinitions)
{
    Method(handle);
    if (pdb != null)
        Symbols(handle);
}

string S(StringHandle handle) => md.GetString(handle);
static string T(EntityHandle handle) => handle.IsNil ? "0" : $"{MetadataTokens.GetToken(handle):x}";
static string Each<TItem>(IEnumerable<TItem> items, Func<TItem, string> spell) =>
    string.Concat(items.Select(item => " " + spell(item)));
string Generics(GenericParameterHandleCollection all) =>
    Each(all, handle => $"<{S(md.GetGenericParameter(handle).Name)}>");
IEnumerable<EntityHandle> Rows(TableIndex table) =>
    Enumerable.Range(1, md.GetTableRowCount(table)).Select(row => MetadataTokens.EntityHandle(table, row));
void Link(EntityHandle row, EntityHandle first, EntityHandle second, BlobHandle blob) =>
    output.WriteLine($"{T(row)} {T(first)} {T(second)} {md.GetBlobReader(blob).Length}");

void Layout(MetadataReader reader)
{
    foreach (var table in Enum.GetValues<TableIndex>().Where(t => reader.GetTableRowCount(t) > 0))
        output.WriteLine(
            $"table {(int)table:x} {reader.GetTableRowCount(table)} {reader.GetTableRowSize(table)} " +
            (reader.GetTableMetadataOffset(table) - reader.GetTableMetadataOffset(TableIndex.Module)));
}

void Method(MethodDefinitionHandle handle)
{
    var method = md.GetMethodDefinition(handle);
    var signature = method.DecodeSignature(spelling, null);
    var names = method.GetParameters().Select(md.GetParameter)
        .ToDictionary(row => row.SequenceNumber, row => S(row.Name));
    output.Write($"{T(handle)} {S(method.Name)} {(int)method.Attributes:x} " +
                 T(method.GetDeclaringType()) + Generics(method.GetGenericParameters()) +
                 Spelling.Of(signature) +
                 Each(Enumerable.Range(1, signature.ParameterTypes.Length), i => names.GetValueOrDefault(i)));
    int address = method.RelativeVirtualAddress;
    if (address != 0 && image.GetMethodBody(address).LocalSignature is { IsNil: false } locals)
        output.Write(string.Concat(md.GetStandaloneSignature(locals).DecodeLocalSignature(spelling, null)));
    output.WriteLine();
}

void Symbols(MethodDefinitionHandle handle)
{
    var method = pdb.GetMethodDebugInformation(handle);
    if (!method.GetStateMachineKickoffMethod().IsNil)
        output.WriteLine($"kickoff {T(method.GetStateMachineKickoffMethod())}");
    string line = "";
    foreach (var at in method.GetSequencePoints())
    {
        output.Write($"point {at.Offset}");
        if (!at.IsHidden)
        {
            output.Write($" {at.StartLine}:{at.StartColumn}-{at.EndLine}:{at.EndColumn}");
            line = $" {pdb.GetString(pdb.GetDocument(at.Document).Name)}:{at.StartLine}";
        }
        var locals = from scope in pdb.GetLocalScopes(handle).Select(pdb.GetLocalScope)
                     where scope.StartOffset <= at.Offset && at.Offset < scope.EndOffset
                     from local in scope.GetLocalVariables().Select(pdb.GetLocalVariable)
                     let name = pdb.GetString(local.Name)
                     where local.Attributes == 0 && !name.StartsWith("CS$")
                     orderby local.Index
                     select $" {local.Index}={name}";
        output.WriteLine(line + string.Concat(locals));
    }
}

// A type is (ELEMENT NUMBER PARTS...).
class Spelling : ISignatureTypeProvider<string, object>
{
    public static string Of(MethodSignature<string> method) =>
        $"[{(int)method.Header.CallingConvention} {(method.Header.IsInstance ? 1 : 0)} " +
        $"{method.GenericParameterCount} {method.RequiredParameterCount}]{method.ReturnType}" +
        string.Concat(method.ParameterTypes);

    static string Node(SignatureTypeCode code, int number = 0, string parts = "") =>
        $"({(int)code:x} {number:x}{parts})";
    static string Named(EntityHandle type, byte kind) =>
        Node((SignatureTypeCode)kind, MetadataTokens.GetToken(type));

    public string GetPrimitiveType(PrimitiveTypeCode code) => Node((SignatureTypeCode)code);
    public string GetTypeFromDefinition(MetadataReader _, TypeDefinitionHandle type, byte kind) => Named(type, kind);
    public string GetTypeFromReference(MetadataReader _, TypeReferenceHandle type, byte kind) => Named(type, kind);
    public string GetTypeFromSpecification(MetadataReader _, object context, TypeSpecificationHandle type, byte kind) =>
        Named(type, kind);
    public string GetSZArrayType(string element) => Node(SignatureTypeCode.SZArray, 0, element);
    public string GetArrayType(string element, ArrayShape shape) => Node(SignatureTypeCode.Array, shape.Rank, element);
    public string GetPointerType(string element) => Node(SignatureTypeCode.Pointer, 0, element);
    public string GetByReferenceType(string element) => Node(SignatureTypeCode.ByReference, 0, element);
    public string GetGenericInstantiation(string type, ImmutableArray<string> arguments) =>
        Node(SignatureTypeCode.GenericTypeInstance, 0, type + string.Concat(arguments));
    public string GetGenericTypeParameter(object _, int index) => Node(SignatureTypeCode.GenericTypeParameter, index);
    public string GetGenericMethodParameter(object _, int index) => Node(SignatureTypeCode.GenericMethodParameter, index);
    public string GetFunctionPointerType(MethodSignature<string> method) =>
        Node(SignatureTypeCode.FunctionPointer, 0, Of(method));
    public string GetModifiedType(string modifier, string type, bool required) => type;
    public string GetPinnedType(string type) => "(pinned " + type[1..];
}
