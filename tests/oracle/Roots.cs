using System.Linq;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

static class Roots
{
    /// <summary>What ClrMD itself calls the roots: strong handles, the finalizer queue and the stacks.</summary>
    [Command("roots")]
    static void WriteAll(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        json.WriteStartArray("roots");
        foreach (ClrRoot root in runtime.Heap.EnumerateRoots())
            Write(json, root.RootKind.ToString(), root.Address, root.Object);
        json.WriteEndArray();
    }

    /// <summary>Every handle, the finalizer queue, and the statics of types that are not generic.</summary>
    [Command("global-roots")]
    static void WriteGlobal(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        json.WriteStartArray("handles");
        foreach (ClrHandle handle in runtime.EnumerateHandles())
            Write(json, handle.HandleKind.ToString(), handle.Address, handle.Object, handle.Dependent);
        json.WriteEndArray();

        json.WriteStartArray("finalizer");
        foreach (ClrRoot root in runtime.Heap.EnumerateFinalizerRoots())
            Write(json, "finalizer", root.Address, root.Object);
        json.WriteEndArray();

        json.WriteStartArray("statics");
        var fields = runtime.EnumerateModules()
            .SelectMany(module => module.EnumerateTypeDefToMethodTableMap())
            .Select(entry => runtime.GetTypeByMethodTable(entry.MethodTable))
            .Where(type => type != null && !type.IsCollectible && !type.EnumerateGenericParameters().Any())
            .SelectMany(type => type.StaticFields)
            .Where(field => field.IsObjectReference);
        foreach (ClrStaticField field in fields)
            Write(json, field.Name, field.GetAddress(runtime.AppDomains[0]), field.ReadObject(runtime.AppDomains[0]));
        json.WriteEndArray();
    }

    static void Write(Utf8JsonWriter json, string label, ulong slot, ClrObject target, ulong dependent = 0)
    {
        if (target.IsNull)
            return;
        json.WriteStartObject();
        json.WriteString("label", label);
        json.WriteAddress("slot", slot);
        json.WriteAddress("object", target.Address);
        json.WriteString("type", target.Type?.Name);
        if (dependent != 0)
            json.WriteAddress("dependent", dependent);
        json.WriteEndObject();
    }
}
