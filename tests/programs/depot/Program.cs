// An MVC service with a cache, PostgreSQL, SQL Server and an upstream server, all on loopback. Its
// arguments are their ports, and perhaps a path that it asks of itself. A comment `cause: NAME` marks
// the line at which that action goes wrong.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Net.Http;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Mvc;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.Data.SqlClient;
using Microsoft.Extensions.Caching.Memory;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Npgsql;

namespace Depot;

public sealed class Crate : IDisposable
{
    readonly byte[] label = new byte[2000];
    public void Dispose() => label[0] = 1;
}

public sealed class Offer
{
    public readonly byte[] terms = new byte[1000];
}

// Each visitor gets entries in three caches, of which only the first has nothing to bound it.
public sealed class Catalog
{
    readonly IMemoryCache offers;
    readonly MemoryCache expiring = new(new MemoryCacheOptions());
    readonly MemoryCache limited = new(new MemoryCacheOptions { SizeLimit = 1000000 });
    int visitors;

    public Catalog(IMemoryCache cache) => offers = cache;

    public void Remember()
    {
        string key = "visitor " + Interlocked.Increment(ref visitors);
        offers.Set(key, new Offer());
        expiring.Set(key, key, TimeSpan.FromHours(1));
        limited.Set(key, key, new MemoryCacheEntryOptions { Size = 1 });
    }
}

[ApiController]
public class Counter : ControllerBase
{
    static readonly ConcurrentDictionary<int, Crate> shelves =
        new(Enumerable.Range(0, 10000).ToDictionary(i => i, i => new Crate()));
    static readonly ConcurrentQueue<NpgsqlConnection> unfinished = new();
    static readonly ConcurrentQueue<HttpResponseMessage> unread = new();
    static readonly HttpClient http = new() { Timeout = Timeout.InfiniteTimeSpan };
    static readonly HttpClient narrow = new(new SocketsHttpHandler { MaxConnectionsPerServer = 2 });
    static readonly object ledger = new();

    [HttpGet("stock/{id}")]
    public async Task<string> Stock(int id)
    {
        await using var command = Program.Postgres.CreateCommand("select " + id);
        object found = await command.ExecuteScalarAsync();
        lock (ledger)
            shelves[id % 10000] = new Crate();
        return found + await http.GetStringAsync(Program.Upstream + "/price");
    }

    [HttpGet("quote/{id}")]
    public async Task<string> Quote(int id)
    {
        return id + await http.GetStringAsync(Program.Upstream + "/never"); // cause: quote
    }

    [HttpPost("reserve/{id}")]
    public async Task<int> Reserve(int id)
    {
        await using var command = Program.Postgres.CreateCommand("select pg_sleep(1000), '4111-secret'");
        return id + await command.ExecuteNonQueryAsync(); // cause: reserve
    }

    [HttpGet("invoice/{id}")]
    public async Task<int> Invoice(int id)
    {
        await using var connection = new SqlConnection(Program.SqlServer);
        await connection.OpenAsync();
        await using var command = new SqlCommand("select '4111-secret'", connection) { CommandTimeout = 0 };
        return id + await command.ExecuteNonQueryAsync(); // cause: invoice
    }

    [HttpGet("audit/{id}"), MethodImpl(Park.NoInlining)]
    public int Audit(int id)
    {
        lock (ledger) // cause: audit
            Thread.Sleep(Timeout.Infinite);
        return id;
    }

    [HttpGet("borrow/{id}")]
    public async Task<int> Borrow(int id)
    {
        unfinished.Enqueue(await Program.Postgres.OpenConnectionAsync()); // cause: borrow
        return id;
    }

    [HttpGet("peek/{id}")]
    public async Task<int> Peek(int id)
    {
        const HttpCompletionOption Early = HttpCompletionOption.ResponseHeadersRead;
        unread.Enqueue(await narrow.GetAsync(Program.Upstream + "/price", Early)); // cause: peek
        return id;
    }

    [HttpGet("legacy/{id}")]
    public string Legacy(int id)
    {
        ThreadPool.SetMaxThreads(Environment.ProcessorCount + 2, 100);
        return id + http.GetStringAsync(Program.Upstream + "/never").Result;
    }

    [HttpGet("pack/{id}")]
    public int Pack(int id)
    {
        for (int i = 0; i < 2000; i++)
            Program.Services.GetRequiredService<Crate>();
        return id;
    }

    [HttpGet("remember/{count}")]
    public int Remember(int count, [FromServices] Catalog catalog)
    {
        for (int i = 0; i < count; i++)
            catalog.Remember();
        return count;
    }

    [HttpGet("export/{id}"), MethodImpl(Park.NoInlining)]
    public int Export(int id)
    {
        string header = new('h', 500000);
        for (string table = header; id > 0; table = table.Length > 501000 ? header : table)
            table += id + ";"; // cause: export
        return id;
    }

    [HttpGet("label/{count}")]
    public unsafe int Label(int count)
    {
        for (int i = 0; i < count; i++)
            *(int*)NativeMemory.Alloc(96 * 1024) = i;
        return count;
    }

    [HttpGet("notify/{id}")]
    public int Notify(int id)
    {
        Announce(id);
        return id;
    }

    static async void Announce(int id)
    {
        try { await FindHook(id); }
        catch (Exception cause) { throw new InvalidOperationException("no hook", cause); }
    }

    static async Task<string> FindHook(int id)
    {
        await Task.Yield();
        return new Dictionary<int, string>()[id]; // cause: notify
    }
}

class Flusher : IHostedService
{
    public Task StartAsync(CancellationToken token) => Task.CompletedTask;

    public async Task StopAsync(CancellationToken token)
    {
        Console.WriteLine("stopping");
        await new TaskCompletionSource().Task; // cause: stop
    }
}

static class Program
{
    public static NpgsqlDataSource Postgres;
    public static string SqlServer, Upstream;
    public static IServiceProvider Services;

    static void Main(string[] ports)
    {
        // SqlClient refuses to run without the cultures' data.
        AppContext.SetSwitch("System.Globalization.Invariant", false);
        Postgres = NpgsqlDataSource.Create($"Host=127.0.0.1;Port={ports[0]};Username=depot;" +
            "Database=postgres;Command Timeout=0;Timeout=0;Maximum Pool Size=6;SSL Mode=Disable");
        SqlServer = $"Server=tcp:127.0.0.1,{ports[1]};User Id=depot;Password=none;Encrypt=False";
        Upstream = "http://127.0.0.1:" + ports[2];

        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.ConfigureKestrel(server =>
        {
            server.Listen(IPAddress.Loopback, 0, options => options.Protocols = HttpProtocols.Http1);
            server.Listen(IPAddress.Loopback, 0, options => options.Protocols = HttpProtocols.Http2);
        });
        builder.Services.AddControllers();
        builder.Services.AddTransient<Crate>().AddHostedService<Flusher>();
        builder.Services.AddMemoryCache().AddSingleton<Catalog>();
        var app = builder.Build();
        app.MapControllers();
        Services = app.Services;
        app.Start();
        Park.Ready(app.Urls.Select(url => new Uri(url).Port));
        if (ports.Length > 3)
            _ = new HttpClient(new SocketsHttpHandler { UseProxy = false }).GetAsync(app.Urls.First() + ports[3]);
        app.WaitForShutdown();
    }
}
