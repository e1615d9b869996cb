using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

static class Code
{
    /// <summary>The token of the method at each address, and the start and size of its current code.</summary>
    [Command("code")]
    static void Write(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        json.WriteStartArray("methods");
        foreach (string address in args)
        {
            ClrMethod method = runtime.GetMethodByInstructionPointer(ulong.Parse(address));
            json.WriteStartObject();
            json.WriteNumber("token", method.MetadataToken);
            json.WriteNumber("start", method.HotColdInfo.HotStart);
            json.WriteNumber("size", method.HotColdInfo.HotSize);
            json.WriteEndObject();
        }
        json.WriteEndArray();
    }
}
