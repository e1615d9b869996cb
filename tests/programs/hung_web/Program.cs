using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Shop;

/// <summary>A server whose requests all wait for a pool of connections that is empty.</summary>
static class Program
{
    static readonly SemaphoreSlim connections = new(0), arrivals = new(0);
    static int line;

    static void Main()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        WebApplication app = builder.Build();
        app.MapGet("/orders/{id}", GetOrder);
        app.Start();
        Park.Ready(new { url = app.Urls.Single() });
        Park.Serve(count =>
        {
            for (int i = int.Parse(count); i > 0; i--)
                arrivals.Wait();
            return line.ToString();
        });
    }

    static async Task<string> GetOrder(int id) => $"order {await Query(id)}";

    static async Task<int> Query(int id)
    {
        await Arrive(connections.WaitAsync());
        return id;
    }

    static Task Arrive(Task task, [CallerLineNumber] int at = 0)
    {
        line = at;
        arrivals.Release();
        return task;
    }
}
