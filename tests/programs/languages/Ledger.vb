Imports System
Imports System.Collections.Generic
Imports System.Threading
Imports System.Threading.Tasks

Module Ledger
    ReadOnly never As New TaskCompletionSource(Of Integer)

    Async Function Fetch(account As String) As Task(Of Integer)
        Await Task.Yield()
        Dim balance = Await never.Task ' place: fetch
        Return balance + account.Length
    End Function

    Async Function Total(account As String) As Task(Of Integer)
        Return 1 + Await Fetch(account) ' place: total
    End Function

    Iterator Function Lengths(measure As Func(Of String, Integer)) As IEnumerable(Of Integer)
        Yield measure("a")
    End Function

    Sub Main()
        Dim pending = Total("rent")
        Console.WriteLine("READY")
        Dim measure = Function(text As String)
                          Thread.Sleep(-1) ' place: lambda
                          Return text.Length + pending.Result
                      End Function
        Console.WriteLine(New List(Of Integer)(Lengths(measure)).Count)
    End Sub
End Module
