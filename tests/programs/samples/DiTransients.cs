// A hosted service resolves a disposable transient from the root provider.
using System;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

sealed class UnitOfWork : IDisposable
{
    public byte[] Tracked = new byte[8000];
    public void Dispose() { }
}

sealed class Worker(IServiceProvider services) : BackgroundService
{
    protected override async Task ExecuteAsync(CancellationToken stopping)
    {
        for (int i = 0; i < 5000; i++) using (services.GetRequiredService<UnitOfWork>()) { }
        Console.WriteLine("READY");
        await Task.Delay(Timeout.Infinite, stopping);
    }
}

static class DiTransients
{
    public static void Run()
    {
        var builder = Host.CreateEmptyApplicationBuilder(null);
        builder.Logging.ClearProviders();
        builder.Services.AddTransient<UnitOfWork>().AddHostedService<Worker>();
        builder.Build().Run();
    }
}
