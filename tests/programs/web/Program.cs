using System.Linq;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Mvc;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Web;

/// <summary>An ASP.NET Core server on a free loopback port, with one endpoint that hangs.</summary>
static class Program
{
    static void Main(string[] arguments)
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        if (arguments.Contains("mvc"))
            builder.Services.AddControllers();
        WebApplication app = builder.Build();
        if (arguments.Contains("mvc"))
            app.MapControllers();
        app.MapGet("/orders/{count}", ListAsync);
        app.MapGet("/hang", Hang);
        app.Start();
        Park.Ready(new { url = app.Urls.Single() });
        Park.Expect(1);
        Park.Ready();
        Park.Serve();
    }

    static async Task<object> ListAsync(int count)
    {
        await Task.Yield();
        return Enumerable.Range(0, count).Select(id => new { id, name = $"order {id}" });
    }

    [System.Runtime.CompilerServices.MethodImpl(Park.NoInlining)]
    static int Hang() => Park.Here() + 1;
}

[ApiController]
public class PricesController : ControllerBase
{
    [HttpGet("prices/{id}")]
    public object Get(int id) => new { id, price = 3 * id };
}
