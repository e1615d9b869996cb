using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Calls
{
    static class Made<T>
    {
        public static readonly T Value = (T)Values.Make(typeof(T));
    }

    /// <summary>Makes values whose fields hold no zero byte, and tells their bytes.</summary>
    static class Values
    {
        public const BindingFlags Fields = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
        public static readonly bool OnMono = Type.GetType("Mono.Runtime") != null;
        static readonly Random random = new Random(1);
        static readonly Dictionary<Type, int> sizes = new Dictionary<Type, int>();

        public static readonly Func<object, long> AddressOf = Emit<long>(il =>
        {
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Conv_I);
            il.Emit(OpCodes.Conv_I8);
        });

        static Func<object, T> Emit<T>(Action<ILGenerator> body)
        {
            var method = new DynamicMethod("Emitted", typeof(T), new[] { typeof(object) }, typeof(Values), true);
            body(method.GetILGenerator());
            method.GetILGenerator().Emit(OpCodes.Ret);
            return (Func<object, T>)method.CreateDelegate(typeof(Func<object, T>));
        }

        public static int SizeOf(Type type)
        {
            if (!type.IsValueType)
                return IntPtr.Size;
            if (!sizes.ContainsKey(type))
                sizes[type] = Emit<int>(il => il.Emit(OpCodes.Sizeof, type))(null);
            return sizes[type];
        }

        static IntPtr DataOf(object box) => (IntPtr)(AddressOf(box) + (OnMono ? 16 : 8));

        public static object Make(Type type)
        {
            if (type == typeof(bool))
                return true;
            if (type == typeof(string))
                return new string('x', 3);
            if (type.IsArray)
                return Array.CreateInstance(type.GetElementType(), 1);
            type = Nullable.GetUnderlyingType(type) ?? type;
            // Reflection cannot set a misaligned field on every CPU, so such structs have a constructor.
            if (type.Namespace == "Calls" && type.IsValueType && type.GetConstructors().FirstOrDefault() is ConstructorInfo maker)
                return maker.Invoke(maker.GetParameters().Select(each => Make(each.ParameterType)).ToArray());
            object value = Activator.CreateInstance(type, true);
            if (type.IsPrimitive || type.IsDefined(typeof(DenseAttribute), false))
            {
                byte[] bytes = Enumerable.Range(0, SizeOf(type)).Select(_ => (byte)random.Next(1, 64)).ToArray();
                Marshal.Copy(bytes, 0, DataOf(value), bytes.Length);
            }
            else if (type.IsValueType)
            {
                foreach (FieldInfo field in type.GetFields(Fields).Where(field => !field.FieldType.IsArray))
                    field.SetValue(value, Make(field.FieldType));
            }
            return value;
        }

        public static string BytesOf(object value)
        {
            byte[] bytes = BitConverter.GetBytes(AddressOf(value));
            if (value is ValueType)
                Marshal.Copy(DataOf(value), bytes = new byte[SizeOf(value.GetType())], 0, bytes.Length);
            return Park.Quote(BitConverter.ToString(bytes).Replace("-", ""));
        }
    }

    /// <summary>One instance of a method, from a line such as "Class`1:Both System.Int32,Calls.One&lt;System.Byte&gt;".</summary>
    class Case
    {
        public readonly MethodInfo Method;
        object self, result;
        object[] arguments;

        public Case(string line)
        {
            string[] words = line.Split(':', ' ');
            int at = 0;
            Type[] types = words[2] == "" ? new Type[0] : ParseTypes(words[2] + ">", ref at);
            Type owner = Type.GetType("Calls." + words[0], true);
            int ofType = owner.GetGenericArguments().Length;
            if (ofType > 0)
                owner = owner.MakeGenericType(types.Take(ofType).ToArray());
            Method = owner.GetMethod(words[1], Values.Fields | BindingFlags.Static);
            if (Method.IsGenericMethod)
                Method = Method.MakeGenericMethod(types.Skip(ofType).ToArray());
        }

        static Type[] ParseTypes(string text, ref int at)
        {
            var types = new List<Type>();
            do
            {
                string name = text.Substring(at, text.IndexOfAny("<,>".ToCharArray(), at) - at);
                at += name.Length;
                if (text[at] == '<')
                {
                    at++;
                    Type[] inner = ParseTypes(text, ref at);
                    types.Add(Type.GetType($"{name}`{inner.Length}", true).MakeGenericType(inner));
                }
                else
                {
                    types.Add(Type.GetType(name, true));
                }
            } while (text[at++] == ',');
            return types.ToArray();
        }

        public void Prepare()
        {
            self = Method.IsStatic ? null : Values.Make(Method.DeclaringType);
            arguments = Method.GetParameters().Select(each => Values.Make(each.ParameterType)).ToArray();
            result = Call();
        }

        public object Call() => Method.Invoke(self, (object[])arguments.Clone());

        public string Describe()
        {
            IntPtr context = Method.IsGenericMethod && !Values.OnMono ? Method.MethodHandle.Value : Method.DeclaringType.TypeHandle.Value;
            long address = self == null ? 0 : Values.AddressOf(self);
            return $"{{\"this\": {address}, \"context\": {context}, " +
                   $"\"result\": {(result == null ? "null" : Values.BytesOf(result))}, " +
                   $"\"parameters\": [{string.Join(", ", arguments.Select(Values.BytesOf))}]}}";
        }
    }

    static class Program
    {
        /// <summary>For a host that wants Mono's record of an instance.</summary>
        static IntPtr HandleOf(string line) => new Case(line).Method.MethodHandle.Value;

        /// <summary>What reflection says of each method of the core library, a line of JSON each.</summary>
        static void DescribeCoreLibrary()
        {
            const BindingFlags Own = Values.Fields | BindingFlags.Static | BindingFlags.DeclaredOnly;
            using (var output = new StreamWriter(Console.OpenStandardOutput()))
            {
                foreach (Type type in typeof(object).Assembly.GetTypes())
                {
                    foreach (MethodBase method in type.GetMethods(Own).Concat<MethodBase>(type.GetConstructors(Own)))
                    {
                        Type[] types = method.GetParameters().Select(each => each.ParameterType).ToArray();
                        var names = method.GetParameters().Select(each => Park.Quote(each.Name));
                        var sizes = types.Select(each => each.ContainsGenericParameters ? 0 : Values.SizeOf(each));
                        output.WriteLine(
                            $"{{\"token\": {method.MetadataToken}, \"signature\": {Park.Quote(method.ToString())}, " +
                            $"\"returns\": {Park.Quote((method as MethodInfo)?.ReturnType.ToString() ?? "System.Void")}, " +
                            $"\"types\": [{string.Join(", ", types.Select(each => Park.Quote(each.ToString())))}], " +
                            $"\"names\": [{string.Join(", ", names)}], \"sizes\": [{string.Join(", ", sizes)}]}}");
                    }
                }
            }
        }

        /// <summary>Takes cases as arguments, and calls each again for every line of input.</summary>
        static void Main(string[] lines)
        {
            if (lines.Length == 0)
            {
                DescribeCoreLibrary();
                return;
            }
            Case[] cases = lines.Select(line => new Case(line)).ToArray();
            foreach (Case each in cases)
                each.Prepare();
            // Objects then stay where they are.
            GC.Collect();
            GC.Collect();
            Console.WriteLine($"READY[{string.Join(", ", cases.Select(each => each.Describe()))}]");
            while (Console.ReadLine() != null)
            {
                foreach (Case each in cases)
                    each.Call();
            }
        }
    }
}
