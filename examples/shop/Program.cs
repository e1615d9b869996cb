// In C# 7, which Mono's compiler takes too.
using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Shop
{
    class Order
    {
        public int Id;
        public string Item;
    }

    /// <summary>A service that hangs: two threads take the same two locks in opposite orders.</summary>
    class Warehouse
    {
        readonly object stock = new object(), ledger = new object();
        readonly Barrier bothHoldOne = new Barrier(2, _ => Console.WriteLine("READY"));

        public async Task ShipAsync(Order order, Task payment)
        {
            await payment;
            lock (stock)
            {
                bothHoldOne.SignalAndWait();
                lock (ledger)
                    Console.WriteLine($"shipped order {order.Id}");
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
            var order = new Order { Id = 17, Item = "kettle" };
            var payment = new TaskCompletionSource<bool>();
            Task shipping = warehouse.ShipAsync(order, payment.Task);
            new Thread(() => payment.SetResult(true)) { Name = "checkout" }.Start();
            new Thread(() => warehouse.Audit(new List<Order> { order })) { Name = "nightly audit" }.Start();
            shipping.Wait();
        }
    }
}
