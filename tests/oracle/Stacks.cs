using System.Linq;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

static class Stacks
{
    /// <summary>Every managed thread's frames. With "--no-il", without the cost of IL offsets.</summary>
    [Command("stacks")]
    static void Write(ClrRuntime runtime, string[] args, Utf8JsonWriter json)
    {
        bool withOffsets = !args.Contains("--no-il");
        json.WriteStartArray("threads");
        foreach (ClrThread thread in runtime.Threads.Where(thread => thread.IsAlive))
        {
            json.WriteStartObject();
            json.WriteNumber("tid", thread.OSThreadId);
            json.WriteNumber("managed_id", thread.ManagedThreadId);
            json.WriteAddress("address", thread.Address);
            json.WriteStartArray("frames");
            foreach (ClrStackFrame frame in thread.EnumerateStackTrace())
                WriteFrame(frame, withOffsets, json);
            json.WriteEndArray();
            json.WriteEndObject();
        }
        json.WriteEndArray();
    }

    static bool Covers(ClrMethod method, ulong pc) =>
        method.ILOffsetMap.Any(range => range.StartAddress <= pc && pc <= range.EndAddress);

    static void WriteFrame(ClrStackFrame frame, bool withOffsets, Utf8JsonWriter json)
    {
        bool managed = frame.Kind == ClrStackFrameKind.ManagedMethod;
        json.WriteStartObject();
        json.WriteString("kind", managed ? "managed" : "runtime");
        json.WriteAddress("pc", frame.InstructionPointer);
        json.WriteAddress("sp", frame.StackPointer);
        if (!managed)
            json.WriteString("transition", frame.FrameName);
        if (frame.Method is ClrMethod method)
        {
            json.WriteString("method", method.Signature);
            json.WriteNumber("token", method.MetadataToken);
            // ClrMD has the map of a method's newest code only, and says 0 for any other.
            if (managed && withOffsets && Covers(method, frame.InstructionPointer))
            {
                // A return address belongs to the call before it; an interrupted frame's pc does not.
                json.WriteNumber("il_offset", method.GetILOffset(frame.InstructionPointer - 1));
                json.WriteNumber("il_offset_at_pc", method.GetILOffset(frame.InstructionPointer));
            }
        }
        json.WriteEndObject();
    }
}
