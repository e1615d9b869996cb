module Ledger

open System
open System.Threading
open System.Threading.Tasks

let never = TaskCompletionSource<int>()

let fetch (account: string) = task {
    do! Task.Yield()
    let! balance = never.Task // place: fetch
    return balance + account.Length }

let total (account: string) = task {
    let! balance = fetch account // place: total
    return balance + 1 }

[<EntryPoint>]
let main arguments =
    let pending = total "rent"
    if arguments.Length > 0 then
        Async.Start(async { do! Async.Sleep 1000000 })
    Console.WriteLine "READY"
    let lengths = Seq.map (fun (text: string) -> Thread.Sleep -1; text.Length) [ "a" ] // place: lambda
    Seq.length (Seq.cache lengths) + pending.Result
