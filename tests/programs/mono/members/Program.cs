// members ASSEMBLY...: what reflection finds in the core library and in those assemblies. It runs
// on Mono and on .NET. Each line is "KIND TYPE NAME", with generic arguments spelt as <>.
using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text.RegularExpressions;

static class Program
{
    const BindingFlags Own = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

    static void List(Type type, TextWriter output)
    {
        string name = Regex.Replace(type.FullName, @"`\d+", "<>").Replace('+', '.');
        output.WriteLine($"type {name} -");
        for (Type each = type; each != null; each = each.BaseType)
            foreach (FieldInfo field in each.GetFields(Own | BindingFlags.Instance))
                output.WriteLine($"field {name} {field.Name}");
        foreach (FieldInfo field in type.GetFields(Own | BindingFlags.Static))
            output.WriteLine($"static {name} {field.Name}");
        foreach (MethodInfo method in type.GetMethods(Own | BindingFlags.Instance | BindingFlags.Static))
        {
            var parameters = method.GetParameters().Select(each => each.ParameterType.Name.ToLower());
            output.WriteLine($"method {name} {method.Name}({string.Join(",", parameters)})");
        }
    }

    static void Main(string[] paths)
    {
        Assembly core = typeof(object).Assembly;
        using (var output = new StreamWriter(Console.OpenStandardOutput()))
        {
            output.WriteLine($"{core.GetName().Name} {core.GetName().Version.Major}");
            foreach (Assembly assembly in paths.Select(Assembly.LoadFrom).Concat(new[] { core }))
                foreach (Type type in assembly.GetTypes())
                    List(type, output);
        }
    }
}
