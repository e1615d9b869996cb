// assorted [ASP.NET Core's folder]: statics, subclasses, collections and other common types. It runs
// on Mono and on .NET, and its facts are what reflection, ToString and enumeration say of them.
using System;
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Collections.ObjectModel;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Net;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

#pragma warning disable CS0414, 67, 649 // some fields are there to keep their default values

namespace Assorted
{
    enum Mode { Slow, Fast }

    struct Spot { public int X; public string Label; }

    static class Settings
    {
        public const int Constant = 1;
        public static int Retries;
        public static long Zero;
        public static double Ratio;
        public static bool Enabled;
        public static Mode Mode;
        public static decimal Price;
        public static int? Maybe;
        public static Spot Spot;
        public static string Label;
        public static object Nothing;
        public static short Property { get; set; }
        [ThreadStatic] public static int PerThread;
        [ThreadStatic] public static Spot ThreadSpot;
        [ThreadStatic] public static string ThreadLabel;
        [ThreadStatic] public static long NeverSet;
    }

    static class Pool<T>
    {
        public static int Size;
        public static T Spare;
        [ThreadStatic] public static int Taken;
        static Pool() { Size = -1; }
    }

    static class Ready { public static int Number; static Ready() { Number = 5; } }
    static class Untouched { public static int Number; static Untouched() { Number = 6; } }
    class Loaded { public static int Number; static Loaded() { Number = 7; } }
    static class Stuck { public static int Before, After; static Stuck() { Before = 1; Park.Here(); After = 2; } }
    static class Broken { public static int Before, After; static Broken() { Before = 1; After = int.Parse("x"); } }
    static class BrokenOf<T> { public static int Never; static BrokenOf() { Never = int.Parse("x"); } }

    interface IStore { }
    interface IKeyed<T> : IStore { }
    abstract class Context : IDisposable { public void Dispose() { } }
    class OrderContext : Context, IKeyed<int> { public static int Made; }
    class AuditedContext : OrderContext { }
    class FileStore : IKeyed<string> { }
    struct Money : IEquatable<Money> { public int Cents; public bool Equals(Money other) => true; }
    class Litter { public int Number; }
    class Parcel { }
    class Listener { public void Hear() { } public static void Shout() { } }

    static class Held
    {
        public static object[] Kin;
        public static Dictionary<string, object> Collections, Texts;
        public static Litter Kept;
        public static Parcel Parcel;
        public static byte[] Bytes;
        public static event Action Changed;
        public static void Subscribe(Action handler) => Changed += handler;
    }

    static class Program
    {
        static string Json(IEnumerable<string> items) => "[" + string.Join(", ", items) + "]";

        static string Json<T>(Dictionary<string, T> all, Func<T, string> spell) =>
            "{" + string.Join(", ", all.Select(each => $"{Park.Quote(each.Key)}: {spell(each.Value)}")) + "}";

        static string Scalar(object value) => value is int ? value.ToString() : Park.Quote((string)value);

        static string Item(object item)
        {
            PropertyInfo key = item?.GetType().GetProperty("Key"), value = item?.GetType().GetProperty("Value");
            return key == null ? Json(new[] { "null", Scalar(item) })
                               : Json(new[] { Scalar(key.GetValue(item)), Scalar(value.GetValue(item)) });
        }

        static T With<T>(T collection, Action<T> change) { change(collection); return collection; }

        static void OnAnotherThread(ThreadStart work)
        {
            var thread = new Thread(work);
            thread.Start();
            thread.Join();
        }

        static void Each(int step, Action<int> act) { for (int n = 0; n < 700; n += step) act(n); }

        // Each is longer than a batch, and has had items removed.
        static Dictionary<string, object> MakeCollections()
        {
            int[] numbers = Enumerable.Range(0, 700).Select(n => n * 37 % 700).ToArray();
            var pairs = numbers.ToDictionary(n => "key:" + n);
            var all = new Dictionary<string, object> {
                ["array"] = numbers,
                ["list"] = numbers.Select(n => n % 9 == 0 ? null : "item " + n).ToList(),
                ["queue"] = With(new Queue<int>(numbers), q => Each(3, _ => q.Enqueue(q.Dequeue()))),
                ["stack"] = With(new Stack<int>(numbers), s => s.Pop()),
                ["old queue"] = With(new Queue(numbers), q => Each(3, _ => q.Enqueue(q.Dequeue()))),
                ["old stack"] = new Stack(numbers),
                ["set"] = With(new HashSet<int>(numbers), s => Each(3, n => s.Remove(n))),
                ["dictionary"] = With(new Dictionary<string, int>(pairs), d => Each(3, n => d.Remove("key:" + n))),
                ["hashtable"] = With(new Hashtable(pairs), d => Each(3, n => d.Remove("key:" + n))),
                ["concurrent dictionary"] = new ConcurrentDictionary<string, int>(pairs),
                ["concurrent queue"] = With(new ConcurrentQueue<int>(), q => { Each(1, q.Enqueue); Each(7, n => q.TryDequeue(out n)); }),
                ["wrapped queue"] = With(new ConcurrentQueue<int>(), q => Each(1, n => { q.Enqueue(n); if (n > 20) q.TryDequeue(out n); })),
                ["concurrent stack"] = new ConcurrentStack<int>(numbers),
                ["bag"] = With(new ConcurrentBag<int>(numbers), b => OnAnotherThread(() => { b.TryTake(out _); b.Add(-1); })),
                ["blocking"] = With(new BlockingCollection<int>(), b => Each(2, b.Add)),
                ["linked"] = With(new LinkedList<int>(numbers), l => l.Remove(37)),
                ["sorted list"] = new SortedList<string, int>(pairs, StringComparer.Ordinal),
                ["sorted set"] = new SortedSet<int>(numbers),
                ["sorted dictionary"] = new SortedDictionary<string, int>(pairs, StringComparer.Ordinal),
                ["observable"] = new ObservableCollection<int>(numbers),
                ["read-only"] = Array.AsReadOnly(numbers),
                ["read-only dictionary"] = new ReadOnlyDictionary<string, int>(pairs),
                ["empty hashtable"] = new Hashtable(),
                ["empty queue"] = new ConcurrentQueue<int>(),
                ["empty tree"] = new SortedDictionary<int, int>(),
            };
            if (Type.GetType("Mono.Runtime") == null) {
                all["immutable list"] = Immutable("List", new[] { typeof(int) }, numbers);
                all["empty immutable list"] = Immutable("List", new[] { typeof(int) }, new int[0]);
                all["immutable set"] = Immutable("HashSet", new[] { typeof(int) }, numbers);
                all["immutable dictionary"] = Immutable("Dictionary", new[] { typeof(string), typeof(int) }, new Colliding(), pairs);
            }
            return all;
        }

        class Colliding : IEqualityComparer<string>
        {
            public bool Equals(string a, string b) => a == b;
            public int GetHashCode(string key) => key[key.Length - 1];
        }

        static object Immutable(string kind, Type[] types, params object[] arguments) =>
            Type.GetType($"System.Collections.Immutable.Immutable{kind}, System.Collections.Immutable").GetMethods()
                .Single(each => each.Name == "CreateRange" && each.GetParameters().Length == arguments.Length &&
                                each.GetParameters().Last().ParameterType.Name == "IEnumerable`1")
                .MakeGenericMethod(types).Invoke(null, arguments);

        static Dictionary<string, object> MakeTexts()
        {
            var running = new Task(() => Park.Here(), TaskCreationOptions.LongRunning);
            Park.Expect(1);
            running.Start();
            var all = new Dictionary<string, object> {
                ["east"] = new DateTimeOffset(2024, 3, 1, 1, 14, 15, 250, TimeSpan.FromMinutes(330)),
                ["west"] = new DateTimeOffset(1999, 12, 31, 23, 0, 0, TimeSpan.FromMinutes(-210)),
                ["uri"] = new Uri("https://example.org:8443/a%20b?c=d#e"),
                ["wide uri"] = new Uri("https://example.org/caf\u00e9/%41"),
                ["relative uri"] = new Uri("../up", UriKind.Relative),
                ["short version"] = new Version(1, 0),
                ["version"] = new Version(1, 2, 3, 4),
                ["builder"] = With(new StringBuilder(), b => { for (int n = 0; n < 200; n++) b.Append(n); b.Insert(5, "\u65e5").Remove(40, 90); }),
                ["empty builder"] = new StringBuilder(),
                ["ip"] = IPAddress.Parse("192.0.2.17"),
                ["ip6"] = IPAddress.Parse("2001:db8::1:0:0:7"),
                ["end point"] = new IPEndPoint(IPAddress.Parse("192.0.2.17"), 5432),
                ["end point 6"] = new IPEndPoint(IPAddress.IPv6Loopback, 80),
                ["created"] = new Task(() => { }),
                ["pending"] = new TaskCompletionSource<int>().Task,
                ["running"] = running,
                ["done"] = Task.FromResult(4242),
                ["faulted"] = Task.FromException(new TimeoutException("too slow")),
                ["canceled"] = Task.FromCanceled(new CancellationToken(true)),
            };
            if (Type.GetType("System.DateOnly") is Type date) {
                all["date"] = Activator.CreateInstance(date, 2024, 2, 29);
                all["time"] = Activator.CreateInstance(Type.GetType("System.TimeOnly"), 23, 59, 1);
            }
            return all;
        }

        static string Spell(object value)
        {
            string format = value is DateTimeOffset ? "yyyy-MM-ddTHH:mm:ss.FFFFFFFzzz"
                : value.GetType().Name == "DateOnly" ? "yyyy-MM-dd" : value.GetType().Name == "TimeOnly" ? "HH:mm:ss" : null;
            return Park.Quote(format != null ? ((IFormattable)value).ToString(format, CultureInfo.InvariantCulture)
                : (value as Task)?.Status.ToString() ?? (value as Uri)?.OriginalString ?? value.ToString());
        }

        static object MakeCache(string folder)
        {
            Assembly caching = Assembly.LoadFrom(Path.Combine(folder, "Microsoft.Extensions.Caching.Memory.dll"));
            Type type = caching.GetType("Microsoft.Extensions.Caching.Memory.MemoryCache");
            object cache = Activator.CreateInstance(type, Activator.CreateInstance(caching.GetType(type.FullName + "Options")));
            foreach (object key in new object[] { "user:1", "user:2", 3 })
                using (var entry = (IDisposable)type.GetMethod("CreateEntry", new[] { typeof(object) }).Invoke(cache, new[] { key }))
                    entry.GetType().GetProperty("Value").SetValue(entry, "for " + key);
            return cache;
        }

        static object cache, subset;
        static GCHandle litter;

        static void SetStatics()
        {
            Settings.Retries = 9; Settings.Ratio = 0.25; Settings.Enabled = true; Settings.Mode = Mode.Fast;
            Settings.Price = 12.5m; Settings.Maybe = 3; Settings.Spot = new Spot { X = 1, Label = "one" };
            Settings.Label = "north"; Settings.Property = -2; Settings.PerThread = 4;
            Pool<int>.Size = 10; Pool<int>.Spare = 11; Pool<string>.Spare = "spare"; Pool<string>.Taken = 12;
            Park.Start("worker", () => {
                Settings.PerThread = 40;
                Settings.ThreadSpot = new Spot { X = 2, Label = "two" };
                Settings.ThreadLabel = "south";
                Park.Here();
            });
            Park.Start("stuck", () => GC.KeepAlive(Stuck.After));
            GC.KeepAlive(Ready.Number);
            GC.KeepAlive(typeof(Loaded).GetFields());
            foreach (Type type in new[] { typeof(Broken), typeof(BrokenOf<int>) })
                try { RuntimeHelpers.RunClassConstructor(type.TypeHandle); } catch (TypeInitializationException) { }
            Held.Bytes = new byte[] { 201, 202, 203, 204, 205, 206, 207, 208, 209, 210, 211 };
        }

        // On a thread that ends, so that no stack keeps a stale reference.
        static void MakeLitter()
        {
            Held.Kept = new Litter { Number = 1 };
            Held.Parcel = new Parcel();
            for (int i = 0; i < 7; i++)
                GCHandle.Alloc(Held.Parcel);
            litter = GCHandle.Alloc(new[] { new Litter { Number = 2 }, new Litter { Number = 3 } });
        }

        static string Supertypes(object value)
        {
            var names = value.GetType().GetInterfaces().Where(each => each.IsPublic || each.Namespace == "Assorted")
                .Select(each => each.FullName.Split('`')[0]).ToList();
            for (Type each = value.GetType().BaseType; each != null; each = each.BaseType)
                names.Add(each.FullName.Split('`')[0]);
            if (value.GetType().Namespace == "Assorted" && !(value is Array))
                names.Add(value.GetType().FullName);
            return Json(names.Select(Park.Quote));
        }

        static void Main(string[] arguments)
        {
            SetStatics();
            OrderContext.Made = 3;
            Held.Kin = new object[] {
                new OrderContext(), new AuditedContext(), new AuditedContext(), new FileStore(), new Money(),
                new Parcel[0], 7, "text", new List<Parcel>(), new TimeoutException(), Mode.Fast,
            };
            Held.Collections = MakeCollections();
            Held.Texts = MakeTexts();
            Held.Subscribe(new Listener().Hear);
            Held.Subscribe(Listener.Shout);
            cache = arguments.Length > 0 ? MakeCache(arguments[0]) : null;
            subset = new SortedSet<int> { 1, 2, 3, 4 }.GetViewBetween(2, 3);
            SpinWait.SpinUntil(() => ((Task)Held.Texts["running"]).Status == TaskStatus.Running);
            string facts = $"{{\"main\": {Park.gettid()}, \"supertypes\": {Json(Held.Kin.Select(Supertypes))}, " +
                $"\"collections\": {Json(Held.Collections, each => Json(((IEnumerable)each).Cast<object>().Select(Item)))}, " +
                $"\"texts\": {Json(Held.Texts, Spell)}}}";
            OnAnotherThread(MakeLitter);
            Park.Ready(facts);
            // The collection comes first, so that no other is due while the litter is looked at.
            Park.Serve(request => { GC.Collect(); GC.WaitForPendingFinalizers(); litter.Free(); return "dropped"; });
        }
    }
}
