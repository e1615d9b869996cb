using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Text.RegularExpressions;
using System.Threading;

/// <summary>Runs methods that have no metadata, whose signatures name types by their handles.</summary>
static class Program
{
    static void Emitted()
    {
        Type[] parameters =
        [
            typeof(List<int>), typeof(int?), typeof(Dictionary<string, List<long>[]>.KeyCollection),
            typeof(KeyValuePair<Uri, int>).MakeByRefType(),
        ];
        var method = new DynamicMethod("Emitted", typeof(void), parameters);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Call, typeof(Park).GetMethod("Here"));
        il.Emit(OpCodes.Pop);
        il.Emit(OpCodes.Ret);
        method.Invoke(null, new object[parameters.Length]);
    }

    static void Main()
    {
        Park.Start("emitted", Emitted);
        Park.Ready();
        Park.Serve(request =>
        {
            var pattern = new Regex(@"^(\w+\s?)+$", RegexOptions.Compiled);
            new Thread(() => pattern.IsMatch(new string('w', 60) + "!")) { IsBackground = true }.Start();
            return "matching";
        });
    }
}
