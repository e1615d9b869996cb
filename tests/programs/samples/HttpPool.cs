// Two responses are never read or disposed, so they keep both of the pool's connections to the
// program's own server, and 30 later requests wait.
using System;
using System.Collections.Generic;
using System.Net;
using System.Net.Http;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

static class HttpPool
{
    static readonly HttpClient client = new(new SocketsHttpHandler { MaxConnectionsPerServer = 2, UseProxy = false }) { Timeout = TimeSpan.FromMinutes(5) };
    static readonly List<object> forgotten = new(), accepted = new();

    static void Serve(TcpListener listener)
    {
        while (true)
        {
            Socket socket = listener.AcceptSocket();
            socket.Receive(new byte[4096]);
            socket.Send("HTTP/1.1 503 Busy\r\nContent-Length: 4\r\n\r\nbusy"u8);
            accepted.Add(socket);
        }
    }

    static async Task Fetch(string url) { forgotten.Add(await client.GetAsync(url, HttpCompletionOption.ResponseHeadersRead)); } // cause: HttpPool.Run

    public static void Run()
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        new Thread(() => Serve(listener)) { IsBackground = true, Name = "server" }.Start();
        string url = $"http://{listener.LocalEndpoint}/";
        for (int i = 0; i < 2; i++) Fetch(url).Wait();
        for (int i = 0; i < 30; i++) _ = Fetch(url);
        Console.WriteLine("READY");
    }
}
