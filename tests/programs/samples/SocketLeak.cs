// A new HttpClient for each request to the program's own server, never disposed, under a limit of
// 400 descriptors.
using System;
using System.Net;
using System.Net.Http;
using System.Net.Sockets;
using System.Runtime.InteropServices;
using System.Threading;

static class SocketLeak
{
    [DllImport("libc")] static extern int setrlimit(int resource, long[] limits);

    static void Serve(TcpListener listener)
    {
        while (true)
        {
            using Socket socket = listener.AcceptSocket();
            socket.Receive(new byte[4096]);
            socket.Send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"u8);
        }
    }

    public static void Run()
    {
        setrlimit(7, new long[] { 400, 400 });
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        new Thread(() => Serve(listener)) { IsBackground = true, Name = "server" }.Start();
        for (int i = 0; i < 300; i++)
        {
            // By default, each handler closes its dead connections after 15 seconds.
            var handler = new SocketsHttpHandler { UseProxy = false, PooledConnectionIdleTimeout = TimeSpan.FromHours(1) };
            new HttpClient(handler).GetStringAsync($"http://{listener.LocalEndpoint}/").Wait();
        }
        Console.WriteLine("READY");
    }
}
