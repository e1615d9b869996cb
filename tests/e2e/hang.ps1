function Get-Answer {
    1..3 | ForEach-Object {
        [Console]::WriteLine('READY')
        [System.Threading.Thread]::Sleep(-1)
    }
}

Get-Answer | Sort-Object
