using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

record Order(int Id, string Item);

/// <summary>A service that hangs: two threads take the same two locks in opposite orders.</summary>
class Warehouse
{
    readonly object stock = new(), ledger = new();
    readonly Barrier bothHoldOne = new(2, _ => Console.WriteLine("READY"));

    public async Task ShipAsync(Order order, Task payment)
    {
        await payment;
        lock (stock)
        {
            bothHoldOne.SignalAndWait();
            lock (ledger)
                Console.WriteLine($"shipped {order}");
        }
    }

    public void Audit(List<Order> orders)
    {
        lock (ledger)
            orders.ForEach(order => Count(order.Item));
    }

    void Count(string item)
    {
        try
        {
            throw new KeyNotFoundException($"no shelf holds '{item}'");
        }
        catch (KeyNotFoundException)
        {
            bothHoldOne.SignalAndWait();
            lock (stock)
                Console.WriteLine($"recounted {item}");
        }
    }
}

static class Program
{
    static void Main()
    {
        var warehouse = new Warehouse();
        var order = new Order(17, "kettle");
        var payment = new TaskCompletionSource();
        Task shipping = warehouse.ShipAsync(order, payment.Task);
        new Thread(payment.SetResult) { Name = "checkout" }.Start();
        new Thread(() => warehouse.Audit([order])) { Name = "nightly audit" }.Start();
        shipping.Wait();
    }
}
