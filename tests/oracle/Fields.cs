using System;
using System.Collections.Generic;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

static class Fields
{
    /// <summary>The first instance of each class on the heap, with the fields inside its structs.</summary>
    [Command("fields")]
    static void Write(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        var seen = new HashSet<ulong>();
        json.WriteStartArray("objects");
        foreach (ClrObject item in runtime.Heap.EnumerateObjects())
        {
            ClrType type = item.Type;
            if (type == null || type.IsFree || type.IsArray || type.IsString || type.IsValueType || !seen.Add(type.MethodTable))
                continue;
            json.WriteStartObject();
            json.WriteAddress("object", item.Address);
            json.WriteNumber("size", item.Size);
            json.WriteStartArray("fields");
            WriteFields(type, item.Address, false, "", json);
            json.WriteEndArray();
            json.WriteEndObject();
        }
        json.WriteEndArray();
    }

    static void WriteFields(ClrType type, ulong address, bool interior, string prefix, Utf8JsonWriter json)
    {
        foreach (ClrInstanceField field in type.Fields)
        {
            ulong at = field.GetAddress(address, interior);
            // The runtime treats these wrappers as the pointers that they hold.
            if (field.ElementType == ClrElementType.Struct && field.Type?.Name.EndsWith("HandleInternal") != true)
            {
                // ClrMD gives the open generic type where it cannot find the instantiation.
                if (field.Type is { IsValueType: true } inner && !inner.Name.Contains('<'))
                    WriteFields(inner, at, true, $"{prefix}{field.Name}/", json);
                continue;
            }
            var bytes = new byte[8];
            type.Module.AppDomain.Runtime.DataTarget.DataReader.Read(at, bytes.AsSpan(0, field.Size));
            json.WriteStartObject();
            json.WriteString("path", prefix + field.Name);
            json.WriteNumber("size", field.Size);
            json.WriteAddress("bits", BitConverter.ToUInt64(bytes));
            json.WriteEndObject();
        }
    }
}
